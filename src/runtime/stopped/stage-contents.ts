import { readBundle } from "../../engine/bundle.js";
import { channelName } from "../../engine/edges.js";
import { inboxHead, outboxHead } from "../../engine/head.js";
import type { CallItem } from "../../engine/remote-caller.js";
import { holdsPartials } from "../../engine/waiting-entry.js";
import { Decoder, decodeValue } from "../../state/codec/decoder.js";
import { cellKey, idOfCellKey, NO_SLOT, outboxKey } from "../../state/row-keys.js";
import { rowsOfStage } from "../../state/row-scan.js";
import { readRequired } from "../../state/store.js";
import type { StoredStage } from "../folder/manifest.js";
import type { StoppedShard } from "./stopped-shard.js";

// What a stopped job holds for a stage: its keys, and the records that are in line for it or in a channel to it.

/** The shards of one state folder, by name. */
export type StoppedShards = ReadonlyMap<string, StoppedShard>;

/** engine/waiting-entry.ts has its forms. */
export type WaitingEntry = [
  due: number,
  partition: string,
  position: number,
  branch: string,
  key: string,
  timestampOrCount: number,
  value: unknown,
  ...rest: unknown[],
];

export interface WaitingRun {
  readonly row: Uint8Array;
  readonly entries: WaitingEntry[];
  /** How many of the first entries have been run. */
  readonly taken: number;
}

/** One input of a stage, with its feeder. */
export interface Edge {
  readonly from: StoredStage;
  readonly to: StoredStage;
  readonly table: string | undefined;
}

export interface Channel {
  readonly name: string;
  readonly fromShard: string;
  readonly toShard: string;
}

export async function* waitingRuns({ store }: StoppedShard, stage: string): AsyncGenerator<WaitingRun> {
  const read = (row: Uint8Array): unknown => decodeValue(readRequired(store, row, `a waiting run of ${stage}`));
  for await (const rows of rowsOfStage(store, stage, "waiting-runs", NO_SLOT)) {
    for (const row of rows) {
      const id = idOfCellKey(row, `${stage}/waiting-runs`);
      const [taken] = read(cellKey(NO_SLOT, `${stage}/waiting-heads`, id)) as [number];
      const entries: WaitingEntry[] = [];
      for (const decoder = new Decoder(read(row) as Uint8Array); !decoder.done; ) {
        entries.push(decoder.read() as WaitingEntry);
      }
      yield { row, entries, taken };
    }
  }
}

/** Includes the records of calls that are out: a remote computation's in one cell, and `mapAsync`'s in one each. */
export async function countWaiting(shard: StoppedShard, stage: string): Promise<number> {
  const calls = shard.cache.table(`${stage}/calls`);
  const items = (calls.peek("call") ?? []) as CallItem[];
  let count = items.filter(({ timer }) => !timer).length;
  for (let slot = (calls.peek("slots") ?? 0) as number; slot-- > 0; ) if (calls.peek(String(slot))) count++;
  for await (const { entries, taken } of waitingRuns(shard, stage)) {
    for (const entry of entries.slice(taken)) count += holdsPartials(entry) ? entry[5] : 1;
  }
  return count;
}

/** Those of a stage's inputs whose feeders are among `stages`. */
export function edgesInto(to: StoredStage, stages: readonly StoredStage[], inputs = to.inputs): Edge[] {
  return inputs.flatMap(({ from: name, table }) =>
    stages.filter((stage) => stage.name === name).map((from) => ({ from, to, table })),
  );
}

/** The one from a shard to itself holds its backlog, if a move has left it one. */
export function channelsOf({ from, to, table }: Edge): Channel[] {
  return to.place.flatMap((toShard) =>
    Array.from(new Set([...from.place, toShard]), (fromShard) => ({
      name: channelName(from.name, fromShard, to.name, toShard, table),
      fromShard,
      toShard,
    })),
  );
}

/** Every batch that an outbox has stored, from number `start` on. */
export function* storedBatches(shard: StoppedShard, outbox: string, start = 0): Iterable<[number, Uint8Array]> {
  const { first, next } = outboxHead(shard.head, outbox).batches;
  for (let number = Math.max(first, start); number < next; number++) {
    yield [number, readRequired(shard.store, outboxKey(outbox, number), `batch ${number} for ${outbox}`)];
  }
}

/**
 * The records that shards of this folder have sent from one stage to another, and that are not known to have
 * arrived. It is zero only if there are none.
 */
export function countUnderWay(shards: StoppedShards, edge: Edge): number {
  let count = 0;
  for (const { name, fromShard, toShard } of channelsOf(edge)) {
    const [sender, receiver] = [shards.get(fromShard), shards.get(toShard)];
    if (!sender) continue;
    for (const [, bundle] of storedBatches(sender, name, receiver && inboxHead(receiver.head, name).nextSequence)) {
      readBundle(bundle, {
        receive: () => void count++,
        // Of the pieces of one group, the first counts for all.
        absorb({ recordCount }): void {
          count += recordCount || 1;
        },
      });
    }
  }
  return count;
}

/** What is committed for a sink, and not known to be written. */
export function unwrittenBytes(shards: StoppedShards, sink: StoredStage): number {
  const owner = shards.get(sink.place[0]!);
  return owner ? outboxHead(owner.head, sink.name).sizeBytes : 0;
}

/** The table that has a row for each of a stage's keys. */
function keyTableOf({ handlers }: StoredStage): "keys" | "states" {
  return handlers === "remote" ? "states" : "keys";
}

/** A stage's keys on one shard, a page at a time, by slot and then by their bytes. */
export async function* keysOf({ store }: StoppedShard, stage: StoredStage): AsyncGenerator<string[]> {
  const table = keyTableOf(stage);
  for await (const rows of rowsOfStage(store, stage.name, table)) {
    yield rows.map((row) => idOfCellKey(row, `${stage.name}/${table}`));
  }
}

export async function countKeys(shard: StoppedShard, stage: StoredStage): Promise<number> {
  let count = 0;
  for await (const keys of keysOf(shard, stage)) count += keys.length;
  return count;
}
