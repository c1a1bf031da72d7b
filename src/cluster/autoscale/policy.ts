import type { MoveRequest } from "../../rpc/shards/control.js";
import type { Burden, ShardLoad } from "./load.js";

/** A process that is at work for this much of the time is taken to be behind its input. */
const BEHIND = 0.85;
/** A split must be able to take this much of a process's time off it. Any less would go on the new channels. */
const LEAST_RELIEF = 0.2;
/** Neighbours are merged if that would keep a process this busy at most. The gap to `BEHIND` is what stops flapping. */
const QUIET = 0.45;
/** A merge waits this many times as long as a split, since being behind costs more than a spare process. */
const MERGE_PATIENCE = 6;
/** A split that comes within so many waits of a merge shows that the merge was hasty. */
const REGRET_WAITS = 10;
const LONGEST_MERGE_WAIT_MS = 3_600_000;
const SHOWN_KEY_LENGTH = 200;

export interface Settings {
  /** The fewest and the most shards of each node. */
  readonly min: number;
  readonly max: number;
  /** `max` is the number of a cluster's workers, and less than was asked for. */
  readonly lacksWorkers?: boolean;
  /** How long a shard must be behind. */
  readonly patienceMs: number;
}

export interface Observation {
  readonly nowMs: number;
  /** The nodes that can be split, with their shards in the order of their slots. */
  readonly nodes: readonly { readonly name: string; readonly shards: readonly string[] }[];
  /** By shard. One that is down has none. */
  readonly loads: ReadonlyMap<string, ShardLoad>;
}

/** All that the policy keeps from one observation to the next. */
export interface Memory {
  /** The observations since the last move, back to the first that is `patienceMs` old. */
  readonly recent: readonly Observation[];
  /** By the lower of two neighbours, since when the pair has been quiet. */
  readonly quietSinceMs: ReadonlyMap<string, number>;
  /** By node: how long a pair must be quiet, and when one was last merged if none has been split since. */
  readonly merges: ReadonlyMap<string, { readonly waitMs: number; readonly lastMs?: number }>;
}

export interface Verdict {
  readonly memory: Memory;
  readonly move?: { readonly request: MoveRequest; readonly reason: string };
  /** By shard, why it is left behind. */
  readonly notes: ReadonlyMap<string, string>;
}

export const NO_MEMORY: Memory = { recent: [], quietSinceMs: new Map(), merges: new Map() };

/** A shard's loads over the last `patienceMs`. */
interface Trend {
  readonly node: Observation["nodes"][number];
  readonly latest: ShardLoad;
  readonly isBehind: boolean;
  readonly keptWaiting: boolean;
  readonly processBusy: number;
  readonly busy: number;
  /** The part of its process's time that a split would take away. */
  readonly relief: number;
}

/** What to do about a job's load. It is a pure function: the same memory and observation give the same verdict. */
export function decide(settings: Settings, before: Memory, now: Observation): Verdict {
  const firstKept = before.recent.findLastIndex(({ nowMs }) => now.nowMs - nowMs >= settings.patienceMs);
  const recent = [...before.recent.slice(Math.max(0, firstKept)), now];
  const trends = firstKept < 0 ? new Map<string, Trend>() : trendsOf(recent, now);
  const memory = { ...before, recent, quietSinceMs: quietPairs(before, trends, now) };
  const behind = [...trends.values()].filter(({ isBehind }) => isBehind).sort((a, b) => b.relief - a.relief);
  const canSplit = ({ node, relief, latest }: Trend): boolean =>
    node.shards.length < settings.max && relief >= LEAST_RELIEF && latest.cut !== undefined;
  const stuck = behind.filter((trend) => !canSplit(trend) && trend.busy >= 2 * LEAST_RELIEF);
  const notes = new Map(stuck.map((trend) => [trend.latest.shard, explain(trend, settings)]));
  const heaviest = behind.find(canSplit);
  return {
    memory,
    notes,
    ...(heaviest ? split(settings, memory, heaviest, now) : merge(settings, memory, trends, now)),
  };
}

function trendsOf(recent: readonly Observation[], now: Observation): Map<string, Trend> {
  const trends = new Map<string, Trend>();
  for (const node of now.nodes) {
    for (const shard of node.shards) {
      const loads = recent.flatMap((observation) => observation.loads.get(shard) ?? []);
      if (loads.length < recent.length) continue;
      const mean = (of: (load: ShardLoad) => number): number =>
        loads.reduce((sum, load) => sum + of(load), 0) / loads.length;
      const latest = loads.at(-1)!;
      const processBusy = mean((load) => load.processBusy);
      trends.set(shard, {
        node,
        latest,
        processBusy,
        isBehind: Math.min(latest.processBusy, processBusy) >= BEHIND,
        keptWaiting: loads.every(({ isWaiting }) => isWaiting),
        busy: mean(({ busy }) => busy),
        relief: mean(({ busy, cut }) => busy * (cut?.share ?? 0)),
      });
    }
  }
  return trends;
}

/** The merged shard would run in the lower one's process. */
function areQuiet(lower: Pick<ShardLoad, "processBusy">, upper: Pick<ShardLoad, "busy">): boolean {
  return lower.processBusy + upper.busy <= QUIET;
}

function quietPairs(
  { quietSinceMs }: Memory,
  trends: ReadonlyMap<string, Trend>,
  { nowMs, nodes }: Observation,
): Map<string, number> {
  const pairs = new Map<string, number>();
  for (const { shards } of nodes) {
    for (const [index, shard] of shards.slice(0, -1).entries()) {
      const [lower, upper] = [trends.get(shard), trends.get(shards[index + 1]!)];
      if (lower && upper && areQuiet(lower, upper)) pairs.set(shard, quietSinceMs.get(shard) ?? nowMs);
    }
  }
  return pairs;
}

function split(settings: Settings, memory: Memory, { node, latest }: Trend, { nowMs }: Observation): Partial<Verdict> {
  const merges = new Map(memory.merges);
  const { waitMs, lastMs } = mergesOf(settings, memory, node.name);
  if (lastMs !== undefined && nowMs - lastMs > REGRET_WAITS * waitMs) merges.delete(node.name);
  else if (lastMs !== undefined)
    merges.set(node.name, { waitMs: Math.max(waitMs, Math.min(2 * waitMs, LONGEST_MERGE_WAIT_MS)) });
  const request = { kind: "split", shard: latest.shard, atSlot: latest.cut!.slot } as const;
  return { memory: { ...NO_MEMORY, merges }, move: { request, reason: "it stayed behind its input" } };
}

function merge(
  settings: Settings,
  memory: Memory,
  trends: ReadonlyMap<string, Trend>,
  now: Observation,
): Partial<Verdict> {
  for (const { name, shards } of now.nodes.filter(({ shards }) => shards.length > settings.min)) {
    const { waitMs } = mergesOf(settings, memory, name);
    for (const [index, shard] of shards.entries()) {
      const neighbour = shards[index + 1]!;
      if (now.nowMs - (memory.quietSinceMs.get(shard) ?? now.nowMs) < waitMs) continue;
      const [lower, upper] = [trends.get(shard)!, trends.get(neighbour)!];
      // One that waits for a sink, a service or a slower shard has little to do, but is not idle.
      if (lower.keptWaiting || upper.keptWaiting || !areQuiet(lower.latest, upper.latest)) continue;
      const merges = new Map(memory.merges).set(name, { waitMs, lastMs: now.nowMs });
      const request = { kind: "merge", shard, neighbour } as const;
      return { memory: { ...NO_MEMORY, merges }, move: { request, reason: "they stayed idle" } };
    }
  }
  return {};
}

function mergesOf({ patienceMs }: Settings, { merges }: Memory, node: string): { waitMs: number; lastMs?: number } {
  return merges.get(node) ?? { waitMs: MERGE_PATIENCE * patienceMs };
}

function explain({ relief, latest: { heaviest, cut } }: Trend, { max, lacksWorkers }: Settings): string {
  if (relief >= LEAST_RELIEF && cut) {
    const limit = lacksWorkers ? "and another would need a further worker" : "the most that --autoscale allows";
    return `its node has ${max} ${max === 1 ? "shard" : "shards"}, ${limit}`;
  }
  return `a split would not help: ${heaviest && heaviest.share >= 1 / 3 ? blame(heaviest) : "its work is in too few slots"}`;
}

function blame({ kind, stage, key }: Burden): string {
  if (kind === "source") return `it is busy reading one partition of "${stage}"`;
  if (kind === "sink") return `it is busy writing "${stage}"`;
  const shown = JSON.stringify(key.slice(0, SHOWN_KEY_LENGTH)) + (key.length > SHOWN_KEY_LENGTH ? "…" : "");
  return `it is busy with the hot key ${shown} of "${stage}"`;
}
