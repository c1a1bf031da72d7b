import { millrace } from "../generated/stored.js";
import { invariant } from "../model/errors.js";
import { Decoder } from "../state/codec/decoder.js";
import { Encoder } from "../state/codec/encoder.js";
import { decodeMessage } from "../state/codec/garbled.js";
import { slotOf } from "../state/slots.js";
import { type Progress, progressFrom } from "../watermark/progress.js";
import type { Partials } from "./partials.js";
import { partialsWithin } from "./partials.js";
import { holdsSlot, type SlotRange } from "./sharding.js";
import { type Emit, Stamp } from "./stamp.js";
import type { Claims, ShardTracker } from "./tracker.js";

const { Bundle } = millrace.stored.v1;

/** What a record is taken to cost in the columns. */
const RECORD_BYTES = 16;

/** Gathers records into one `Bundle` of shard.proto. */
export class BundleWriter {
  readonly #withOrigins: boolean;
  readonly #claims: Claims | undefined;
  readonly #values = new Encoder();
  readonly #timestamps: number[] = [];
  readonly #behind: number[] = [];
  readonly #dues: number[] = [];
  readonly #partitions: number[] = [];
  readonly #positions: number[] = [];
  readonly #partitionIndexes = new Map<string, number>();
  readonly #partials: Partials<Uint8Array>[] = [];
  #partialsBytes = 0;

  constructor(withOrigins: boolean, claims?: Claims) {
    this.#withOrigins = withOrigins;
    this.#claims = claims;
  }

  /** Roughly; zero only when it is empty. */
  get sizeBytes(): number {
    return this.#values.sizeBytes + RECORD_BYTES * this.#timestamps.length + this.#partialsBytes;
  }

  add(key: string, value: unknown, stamp: Stamp): void {
    this.#claims?.cover(this.#timestamps.length);
    if (stamp.due > stamp.timestamp) {
      this.#behind.push(this.#timestamps.length);
      this.#dues.push(stamp.due);
    }
    this.#timestamps.push(stamp.timestamp);
    this.#values.write(key);
    this.#values.write(value);
    if (!this.#withOrigins) return;
    const indexes = this.#partitionIndexes;
    if (!indexes.has(stamp.partition)) indexes.set(stamp.partition, indexes.size);
    this.#partitions.push(indexes.get(stamp.partition)!);
    this.#positions.push(stamp.position);
    this.#values.write(stamp.branch);
  }

  addPartials(partials: Partials<Uint8Array>): void {
    this.#partials.push(partials);
    this.#partialsBytes += partials.byKey.length;
  }

  finish(progress: Progress): Uint8Array {
    return Bundle.encode({
      progress,
      timestamps: this.#timestamps,
      behind: this.#behind,
      dues: this.#dues,
      partitions: this.#partitions,
      positions: this.#positions,
      partitionNames: [...this.#partitionIndexes.keys()],
      values: this.#values.take(),
      partials: this.#partials,
      claims: this.#claims?.take(),
    }).finish();
  }
}

/** What a hop leads to: a stage, or a channel to one. */
export interface BundleTarget {
  readonly receive: Emit;
  absorb(partials: Partials): void;
}

/** Hands a bundle's contents to `target`. Returns how many single records that was, and the progress that then holds. */
export function readBundle(
  bytes: Uint8Array,
  reader: BundleTarget,
  tracker?: ShardTracker,
): { items: number; progress: Progress } {
  const bundle = decodeBundle(bytes);
  const { timestamps, behind, positions, slots } = bundle;
  const target = slots ? within(slots as SlotRange, reader) : reader;
  const stamp = new Stamp();
  const values = new Decoder(bundle.values);
  const claims = tracker?.follow(bundle.claims);
  let items = 0;
  for (let nextBehind = 0; items < timestamps.length; items++) {
    const key = values.readText();
    const value = values.read();
    stamp.timestamp = timestamps[items]!;
    stamp.due =
      nextBehind < behind.length && behind[nextBehind] === items ? bundle.dues[nextBehind++]! : stamp.timestamp;
    if (positions.length > 0) {
      stamp.partition = bundle.partitionNames[bundle.partitions[items]!]!;
      stamp.position = positions[items]!;
      stamp.branch = values.readText();
    }
    claims?.enter(items);
    target.receive(key, value, stamp);
  }
  claims?.leave();
  invariant(values.done, "a bundle has a timestamp for each record");
  for (const { group, due, recordCount, byKey, claims } of bundle.partials) {
    target.absorb({ group: group!, due: due!, recordCount: Number(recordCount), byKey: byKey!, claims: claims! });
  }
  return { items, progress: progressFrom(bundle.progress) };
}

function decodeBundle(bytes: Uint8Array): InstanceType<typeof Bundle> {
  const bundle = decodeMessage(Bundle, bytes, "a bundle");
  const { timestamps, behind, dues, partitions, positions, partitionNames } = bundle;
  invariant(
    behind.length === dues.length &&
      partitions.length === positions.length &&
      (positions.length === 0 || positions.length === timestamps.length) &&
      partitions.every((index) => index < partitionNames.length),
    "the columns of a bundle agree",
  );
  return bundle;
}

function within(slots: SlotRange, target: BundleTarget): BundleTarget {
  return {
    receive(key, value, stamp): void {
      if (holdsSlot(slots, slotOf(key))) target.receive(key, value, stamp);
    },
    absorb: (partials) => target.absorb(partialsWithin(partials, slots)),
  };
}
