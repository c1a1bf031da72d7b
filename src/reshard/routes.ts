import { BundleWriter, readBundle } from "../engine/bundle.js";
import type { ChannelEnds } from "../engine/edges.js";
import type { Partials } from "../engine/partials.js";
import { partialsWithin } from "../engine/partials.js";
import {
  holdsSlot,
  nodeOfShard,
  overlaps,
  type Sharding,
  type ShardRange,
  type SlotRange,
} from "../engine/sharding.js";
import { millrace } from "../generated/stored.js";
import { slotOf } from "../state/slots.js";
import { progressFrom } from "../watermark/progress.js";
import type { Move } from "./move.js";

const { Bundle } = millrace.stored.v1;

type Rerouted = [shard: string, bundle: Uint8Array][];

/** All that decides where a bundle in flight goes. */
export interface Routes {
  readonly move: Move;
  readonly sinks: readonly string[];
  /** For each child and computation, the parent whose copy of the broadcast tables it goes on with. */
  readonly donors: ReadonlyMap<string, ReadonlyMap<string, string>>;
}

/** The shards that have a shard's slots on the other side of a move. For a bystander, that is itself. */
export function counterpartsOf(shard: string, from: Sharding, to: Sharding): ShardRange[] {
  const node = nodeOfShard(from, shard)!;
  const range = node.shards.find(({ name }) => name === shard)!;
  return to.nodes.find(({ name }) => name === node.name)!.shards.filter((other) => overlaps(other, range));
}

/** What becomes of a bundle that its receiver has not taken: a bundle for each shard that is to have part of it. */
export function reroute(bytes: Uint8Array, { to, toShard, table }: ChannelEnds, routes: Routes): Rerouted {
  const bundle = Bundle.decode(bytes);
  if (bundle.timestamps.length + bundle.partials.length === 0) return [];
  // Several old channels may go into one new one, so what a bundle said of its own channel's progress is left out.
  bundle.progress = progressFrom();
  const heirs = counterpartsOf(toShard, routes.move.before, routes.move.after);
  const wholeTo = (shards: readonly ShardRange[]): Rerouted =>
    shards.map(({ name }) => [name, Bundle.encode(bundle).finish()]);
  if (heirs[0]!.name === toShard) return wholeTo(heirs);
  if (table !== undefined) return wholeTo(heirs.filter(({ name }) => routes.donors.get(name)!.get(to) === toShard));
  if (heirs.length === 1 || routes.sinks.includes(to)) return wholeTo(heirs.slice(0, 1));
  if (heirs.length > 2 || bundle.slots) return divided(bytes, bundle.positions.length > 0, heirs);
  // Decoding a full outbox would take a second. So it is doubled, though never twice, and each child takes its own keys.
  return heirs.map(({ name, firstSlot, endSlot }, index) => {
    const partials = bundle.partials.map((piece) => ({ ...piece, recordCount: index === 0 ? piece.recordCount : 0 }));
    return [name, Bundle.encode({ ...bundle, partials, slots: { firstSlot, endSlot } }).finish()];
  });
}

function divided(bundle: Uint8Array, withOrigins: boolean, shards: readonly ShardRange[]): Rerouted {
  const writers = shards.map(() => new BundleWriter(withOrigins));
  readBundle(bundle, {
    receive: (key, value, stamp) => writers[indexOfOwner(key, shards)]!.add(key, value, stamp),
    absorb(partials): void {
      for (const [index, piece] of dividePartials(partials, shards)) writers[index]!.addPartials(piece);
    },
  });
  return shards.map(({ name }, index) => [name, writers[index]!.finish(progressFrom())]);
}

/** By the index of the range that they are for. Only the job's total is ever shown, so the first counts for all. */
export function dividePartials(partials: Partials, ranges: readonly SlotRange[]): [number, Partials<Uint8Array>][] {
  return ranges
    .map((range, index): [number, Partials<Uint8Array>] => [
      index,
      partialsWithin(index === 0 ? partials : { ...partials, recordCount: 0 }, range),
    ])
    .filter(([, { byKey, recordCount }]) => byKey.length > 0 || recordCount > 0);
}

/** Precondition: the ranges are in order, and one of them has the key. */
export function indexOfOwner(key: string, ranges: readonly SlotRange[]): number {
  const slot = slotOf(key);
  let index = 0;
  while (!holdsSlot(ranges[index]!, slot)) index++;
  return index;
}
