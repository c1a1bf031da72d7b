import { holdsSlot, type Sharding } from "../engine/sharding.js";
import { MillraceError } from "../model/errors.js";
import type { Move } from "../reshard/move.js";
import { MAX_WORKERS } from "./limits.js";

/** For each worker, the shards that it hosts. */
export type Placement = readonly (readonly string[])[];

/** With `nodesShare`, a worker hosts one shard of every node. Without, it hosts one shard. */
export function place({ nodes }: Sharding, nodesShare: boolean): Placement {
  const names = nodes.map(({ shards }) => shards.map(({ name }) => name));
  if (!nodesShare) return withinLimit(names.flat().map((name) => [name]));
  const length = Math.max(...names.map((shards) => shards.length));
  return Array.from({ length }, (_, n) => names.flatMap((shards) => shards[n] ?? []));
}

/**
 * The workers keep their order. Some may be left with no shard, and new ones come last. A node's first slot never
 * changes its worker, so neither do its sinks, nor the address that clients call.
 */
export function placeAfter({ before, after }: Move, placement: Placement, nodesShare: boolean): Placement {
  const workers = placement.map((): string[] => []);
  for (const node of after.nodes) {
    const old = before.nodes.find(({ name }) => name === node.name)!.shards;
    const taken = new Set<number>();
    const homeless: string[] = [];
    const settle = (shard: string, worker: number): void => {
      taken.add(worker);
      workers[worker] = [...(workers[worker] ?? []), shard];
    };
    for (const { name, firstSlot } of node.shards) {
      const forerunner = old.find((shard) => holdsSlot(shard, firstSlot))!.name;
      const worker = placement.findIndex((shards) => shards.includes(forerunner));
      if (taken.has(worker)) homeless.push(name);
      else settle(name, worker);
    }
    for (const name of homeless) {
      const free = nodesShare ? workers.findIndex((_, worker) => !taken.has(worker)) : -1;
      settle(name, free < 0 ? workers.length : free);
    }
  }
  withinLimit(workers.filter((shards) => shards.length > 0));
  return workers;
}

function withinLimit(placement: Placement): Placement {
  if (placement.length <= MAX_WORKERS) return placement;
  const problem = `${placement.length} shards would each need a process, and a job has at most ${MAX_WORKERS}`;
  throw new MillraceError("FIX_USAGE", `${problem}; run it with --workers N, so that its nodes share processes`);
}
