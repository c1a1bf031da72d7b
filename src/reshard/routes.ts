import { BundleWriter, hasOrigins, type Partials, readBundle, withoutProgress } from "../engine/bundle.js";
import type { ChannelEnds } from "../engine/edges.js";
import { forEachPartial } from "../engine/partials.js";
import { ALL_SLOTS, holdsSlot, nodeOfShard, overlaps, type ShardRange, type SlotRange } from "../engine/sharding.js";
import { Encoder } from "../state/codec/encoder.js";
import { slotOf } from "../state/slots.js";
import { progressFrom } from "../watermark/progress.js";
import type { Move } from "./move.js";

/** All that decides where a bundle in flight goes. */
export interface Routes {
  readonly move: Move;
  readonly sinks: readonly string[];
  /** For each child and computation, the parent whose copy of the broadcast tables it goes on with. */
  readonly donors: ReadonlyMap<string, ReadonlyMap<string, string>>;
}

/** The shards that have a shard's slots on the other side of a move. For a bystander, that is itself. */
export function counterpartsOf(shard: string, from: Move["before"], to: Move["before"]): ShardRange[] {
  const node = nodeOfShard(from, shard)!;
  const range = node.shards.find(({ name }) => name === shard)!;
  return to.nodes.find(({ name }) => name === node.name)!.shards.filter((other) => overlaps(other, range));
}

/** What becomes of a bundle that its receiver has not taken: a bundle for each shard that is to have part of it. */
export function reroute(
  bundle: Uint8Array,
  { to, toShard, table }: ChannelEnds,
  routes: Routes,
): [string, Uint8Array][] {
  const heirs = counterpartsOf(toShard, routes.move.before, routes.move.after);
  const takesAll = ({ name, firstSlot }: ShardRange): boolean => {
    if (table === undefined) return firstSlot === ALL_SLOTS.firstSlot;
    return routes.donors.get(name)?.get(to) === toShard;
  };
  if (heirs[0]!.name === toShard) return whole(bundle, heirs);
  if (table !== undefined || routes.sinks.includes(to)) return whole(bundle, heirs.filter(takesAll));
  return heirs.length === 1 ? whole(bundle, heirs) : divided(bundle, heirs);
}

/** Several old channels may go into one new one, so what a bundle said of its own channel's progress is left out. */
function whole(bundle: Uint8Array, shards: readonly ShardRange[]): [string, Uint8Array][] {
  const records = withoutProgress(bundle);
  return records ? shards.map(({ name }) => [name, records]) : [];
}

function divided(bundle: Uint8Array, shards: readonly ShardRange[]): [string, Uint8Array][] {
  const withOrigins = hasOrigins(bundle);
  const writers = shards.map(() => new BundleWriter(withOrigins));
  readBundle(bundle, {
    receive: (key, value, stamp) => writers[indexOfOwner(key, shards)]!.add(key, value, stamp),
    absorb(partials): void {
      for (const [index, piece] of dividePartials(partials, shards)) writers[index]!.addPartials(piece);
    },
  });
  return writers.flatMap((writer, index): [string, Uint8Array][] =>
    writer.sizeBytes > 0 ? [[shards[index]!.name, writer.finish(progressFrom())]] : [],
  );
}

/** By the index of the range that they are for. Only the job's total is ever shown, so the first counts for all. */
export function dividePartials(partials: Partials, ranges: readonly SlotRange[]): [number, Partials<Uint8Array>][] {
  const encoders = new Map<number, Encoder>();
  forEachPartial(partials, (partial, key) => {
    const index = indexOfOwner(key, ranges);
    if (!encoders.has(index)) encoders.set(index, new Encoder());
    encoders.get(index)!.write(key);
    encoders.get(index)!.write(partial);
  });
  return Array.from(encoders, ([index, encoder], nth) => [
    index,
    { ...partials, recordCount: nth === 0 ? partials.recordCount : 0, byKey: new Uint8Array(encoder.take()) },
  ]);
}

/** Precondition: the ranges are in order, and one of them has the key. */
export function indexOfOwner(key: string, ranges: readonly SlotRange[]): number {
  const slot = slotOf(key);
  let index = 0;
  while (!holdsSlot(ranges[index]!, slot)) index++;
  return index;
}
