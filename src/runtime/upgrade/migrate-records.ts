import { BundleWriter, readBundle } from "../../engine/bundle.js";
import { handlerError, refusePromise, show } from "../../engine/handler-error.js";
import type { Partials } from "../../engine/partials.js";
import { forEachPartial } from "../../engine/partials.js";
import { holdsPartials, isTableChange } from "../../engine/waiting-entry.js";
import { Encoder, encodeValue } from "../../state/codec/encoder.js";
import { copyValue } from "../../state/codec/plain-data.js";
import { outboxKey } from "../../state/row-keys.js";
import type { Manifest } from "../folder/manifest.js";
import {
  channelsOf,
  countUnderWay,
  countWaiting,
  edgesInto,
  type StoppedShards,
  storedBatches,
  waitingRuns,
} from "../stopped/stage-contents.js";
import type { StoppedShard } from "../stopped/stopped-shard.js";
import type { KeptStage } from "./fates.js";

/**
 * Rewrites what earlier code sent to a stage and the stage has not run: its waiting records, and the bundles that
 * shards of this folder hold for it. Each node does so for its own bundles. Returns how many records that is.
 */
export async function migrateRecords(shards: StoppedShards, stage: KeptStage, { stages }: Manifest): Promise<number> {
  const converter = new Converter(stage);
  const { name, place } = stage.now;
  let count = 0;
  for (const shard of place.flatMap((shardName) => shards.get(shardName) ?? [])) {
    count += await countWaiting(shard, name);
    await migrateWaiting(shard, name, converter);
  }
  for (const edge of edgesInto(stage.now, stages).filter(({ table }) => table === undefined)) {
    count += countUnderWay(shards, edge);
    for (const channel of channelsOf(edge)) {
      const sender = shards.get(channel.fromShard);
      if (sender) await migrateOutbox(sender, channel.name, converter);
    }
  }
  return count;
}

async function migrateWaiting(shard: StoppedShard, stage: string, converter: Converter): Promise<void> {
  for await (const { row, entries, taken } of waitingRuns(shard, stage)) {
    const encoder = new Encoder();
    for (const entry of entries.slice(taken)) {
      if (holdsPartials(entry)) entry[6] = converter.partials(entry[6] as Partials["byKey"]);
      else if (!isTableChange(entry)) entry[6] = converter.record(entry[4], entry[6]);
    }
    for (const entry of entries) encoder.write(entry);
    shard.change(row, encodeValue(new Uint8Array(encoder.take())));
    await shard.commitIfFull();
  }
}

async function migrateOutbox(shard: StoppedShard, channel: string, converter: Converter): Promise<void> {
  let sizeBytes = 0;
  for (const [number, bundle] of storedBatches(shard, channel)) {
    const writer = new BundleWriter(true);
    const { progress } = readBundle(bundle, {
      receive: (key, value, stamp) => writer.add(key, converter.record(key, value), stamp),
      absorb: (partials) => writer.addPartials({ ...partials, byKey: converter.partials(partials.byKey) }),
    });
    const migrated = writer.finish(progress);
    sizeBytes += migrated.length;
    shard.change(outboxKey(channel, number), migrated);
    await shard.commitIfFull();
  }
  const outboxes = shard.head.outboxes.map((outbox) => (outbox.name === channel ? { ...outbox, sizeBytes } : outbox));
  shard.head = { ...shard.head, outboxes };
}

/** Calls a computation's `migrateRecord` and `migratePartial`. What it has no function for stays as it is. */
class Converter {
  readonly #stage: KeptStage;

  constructor(stage: KeptStage) {
    this.#stage = stage;
  }

  record(key: string, value: unknown): unknown {
    return this.#call("migrateRecord", key, value);
  }

  partials(byKey: Partials["byKey"]): Uint8Array {
    const encoder = new Encoder();
    forEachPartial({ group: 0, due: 0, recordCount: 0, byKey }, (partial, key) => {
      encoder.write(key);
      encoder.write(this.#call("migratePartial", key, partial));
    });
    return new Uint8Array(encoder.take());
  }

  #call(method: "migrateRecord" | "migratePartial", key: string, value: unknown): unknown {
    const { migration, before, now } = this.#stage;
    if (!migration![method]) return value;
    try {
      const converted = migration![method](value, before.version!);
      refusePromise(converted);
      if (converted === undefined && value !== undefined) throw new TypeError("it must return the new form");
      return copyValue(converted);
    } catch (error) {
      throw handlerError(`${method} of ${JSON.stringify(now.name)}`, key, show(value), error);
    }
  }
}
