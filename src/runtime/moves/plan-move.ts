import { MAX_WORKERS } from "../../cluster/limits.js";
import { type NodeShards, nodeOfShard, shardsIn } from "../../engine/sharding.js";
import { MillraceError } from "../../model/errors.js";
import { type Move, planMerge, planScale, planSplit } from "../../reshard/move.js";
import type { MoveRequest } from "../../rpc/shards/control.js";
import type { Manifest } from "../folder/manifest.js";
import type { ShardBounds, Undertaking } from "../undertaking.js";

/** The nodes that have more than sinks. A sink is written by one shard, so another would have nothing to do. */
export function scalableNodes({ sharding, stages }: Manifest): NodeShards[] {
  return sharding.nodes.filter(({ shards }) =>
    stages.some(({ kind, place }) => kind !== "sink" && place[0] === shards[0]!.name),
  );
}

/** Undefined when the job is as asked already. Throws `FIX_USAGE` if it cannot be done. */
export function planMove(request: MoveRequest, manifest: Manifest, bounds?: ShardBounds): Move | undefined {
  const { sharding } = manifest;
  const scalable = scalableNodes(manifest).map(({ name }) => name);
  let move: Move | undefined;
  if (request.kind === "split") move = planSplit(sharding, request.shard, request.atSlot);
  else if (request.kind === "merge") move = planMerge(sharding, request.shard, request.neighbour);
  else {
    const { count, node } = request;
    if (!(count >= 1 && count <= MAX_WORKERS))
      throw refusal(`a node has from 1 to ${MAX_WORKERS} shards, not ${count}`);
    if (node !== undefined && !sharding.nodes.some(({ name }) => name === node)) {
      throw refusal(`there is no node ${JSON.stringify(node)}; the job has ${scalable.join(", ")}`);
    }
    move = planScale(sharding, node === undefined ? scalable : [node], count);
  }
  for (const [index, { name, shards }] of move?.after.nodes.entries() ?? []) {
    const count = shards.length;
    const growth = count - sharding.nodes[index]!.shards.length;
    if (growth === 0) continue;
    if (growth > 0 && !scalable.includes(name)) {
      throw refusal(`the node "${name}" has only sinks, and each is written by one shard; split a node upstream of it`);
    }
    if (count > MAX_WORKERS) throw refusal(`the node "${name}" has ${MAX_WORKERS} shards, which is the most`);
    if (bounds && scalable.includes(name) && (count < bounds.min || count > bounds.max)) {
      const problem = `the node "${name}" would have ${count} shards, and the job runs with`;
      throw refusal(`${problem} --autoscale ${bounds.min}:${bounds.max}; start it with other bounds`);
    }
  }
  return move;
}

/** What takes a stopped job to the flags of its next run. Without `--workers`, or with the same again, its shards stay. */
export function movesAtStart({ workers, bounds }: Undertaking, manifest: Manifest): Move[] {
  const moves: Move[] = [];
  const scale = (count: number, applies: (count: number) => boolean): void => {
    const nodes = scalableNodes(manifest).filter(({ shards }) => applies(shards.length));
    const before = moves.at(-1)?.after ?? manifest.sharding;
    const names = nodes.map(({ name }) => name);
    moves.push(...[planScale(before, names, count) ?? []].flat());
  };
  if (workers !== undefined && workers !== manifest.workers) scale(workers, () => true);
  else if (bounds) {
    scale(bounds.min, (count) => count < bounds.min);
    scale(bounds.max, (count) => count > bounds.max);
  }
  return moves;
}

export function manifestAfter({ before, after }: Move, manifest: Manifest): Manifest {
  const stages = manifest.stages.map((stage) => {
    const node = nodeOfShard(before, stage.place[0]!)!.name;
    const shards = after.nodes.find(({ name }) => name === node)!.shards.map(({ name }) => name);
    return { ...stage, place: stage.kind === "sink" ? shards.slice(0, 1) : shards };
  });
  return { ...manifest, sharding: after, shards: shardsIn(after), stages };
}

/** As in `"main" from 2 to 4 shards`. */
export function describeScaling({ before, after }: Move): string {
  const changes = after.nodes.flatMap(({ name, shards: { length: now } }, index) => {
    const had = before.nodes[index]!.shards.length;
    return had === now ? [] : `"${name}" from ${had} to ${now} ${now === 1 ? "shard" : "shards"}`;
  });
  return changes.join(", ");
}

export function handStartedRefusal(): MillraceError {
  const wayOut = 'To scale on one machine, use "millrace run"; across machines, add --cluster';
  return refusal(`a node that is started by hand has one shard, which cannot be split or merged. ${wayOut}`);
}

function refusal(message: string): MillraceError {
  return new MillraceError("FIX_USAGE", message);
}
