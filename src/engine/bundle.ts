import { millrace } from "../generated/stored.js";
import type { Combiner } from "../model/computation.js";
import { Decoder } from "../state/codec/decoder.js";
import { Encoder } from "../state/codec/encoder.js";
import { type Progress, progressFrom } from "../watermark/progress.js";
import { type Emit, Stamp } from "./stamp.js";

const { Bundle } = millrace.v1;

/** What a column entry, or a partial that has not been encoded yet, is taken to cost. */
const RECORD_BYTES = 16;
const PARTIAL_BYTES = 64;

export type Fold = Combiner<unknown, unknown, never>["fold"];

/** Gathers records into one `Bundle` of stored.proto. */
export class BundleWriter {
  readonly #withOrigins: boolean;
  readonly #values = new Encoder();
  readonly #timestamps: number[] = [];
  readonly #behind: number[] = [];
  readonly #dues: number[] = [];
  readonly #partitions: number[] = [];
  readonly #positions: number[] = [];
  readonly #partitionIndexes = new Map<string, number>();
  readonly #partials = new Map<string, { partial: unknown; due: number }>();
  #combinedCount = 0;

  constructor(withOrigins: boolean) {
    this.#withOrigins = withOrigins;
  }

  /** Roughly; zero only when it is empty. */
  get sizeBytes(): number {
    return this.#values.sizeBytes + RECORD_BYTES * this.#timestamps.length + PARTIAL_BYTES * this.#partials.size;
  }

  add(key: string, value: unknown, stamp: Stamp): void {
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

  /** Precondition: the record is due at its timestamp. */
  combine(key: string, value: unknown, timestamp: number, fold: Fold): void {
    const record = { key, value, timestamp, due: timestamp, behind: false };
    const combined = this.#partials.get(key);
    if (combined === undefined) this.#partials.set(key, { partial: fold(undefined, record), due: timestamp });
    else {
      combined.partial = fold(combined.partial, record);
      if (timestamp < combined.due) combined.due = timestamp;
    }
    this.#combinedCount++;
  }

  finish(progress: Progress): Uint8Array {
    const partials = new Encoder();
    for (const [key, { partial, due }] of this.#partials) {
      partials.write(key);
      partials.write(due);
      partials.write(partial);
    }
    return Bundle.encode({
      progress,
      timestamps: this.#timestamps,
      behind: this.#behind,
      dues: this.#dues,
      partitions: this.#partitions,
      positions: this.#positions,
      partitionNames: [...this.#partitionIndexes.keys()],
      values: this.#values.take(),
      partials: partials.take(),
      combinedCount: this.#combinedCount,
    }).finish();
  }
}

/** The stage at the end of a channel. */
export interface BundleTarget {
  readonly receive: Emit;
  absorb(key: string, partial: unknown, due: number): void;
  countCombined(records: number): void;
}

/** Hands a bundle's contents to `target`. Returns how many items that was, and the progress that then holds. */
export function readBundle(bytes: Uint8Array, target: BundleTarget): { items: number; progress: Progress } {
  const bundle = Bundle.decode(bytes);
  const { timestamps, behind, positions } = bundle;
  const stamp = new Stamp();
  const values = new Decoder(bundle.values);
  let items = 0;
  for (let nextBehind = 0; items < timestamps.length; items++) {
    const key = values.read() as string;
    const value = values.read();
    stamp.timestamp = timestamps[items]!;
    stamp.due =
      nextBehind < behind.length && behind[nextBehind] === items ? bundle.dues[nextBehind++]! : stamp.timestamp;
    if (positions.length > 0) {
      stamp.partition = bundle.partitionNames[bundle.partitions[items]!]!;
      stamp.position = positions[items]!;
      stamp.branch = values.read() as string;
    }
    target.receive(key, value, stamp);
  }
  if (bundle.partials.length > 0) {
    for (const partials = new Decoder(bundle.partials); !partials.done; items++) {
      const key = partials.read() as string;
      const due = partials.read() as number;
      target.absorb(key, partials.read(), due);
    }
    target.countCombined(Number(bundle.combinedCount));
  }
  return { items, progress: progressFrom(bundle.progress) };
}
