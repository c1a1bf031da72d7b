import type { Sampler } from "../../engine/host.js";
import type { ShardStatus } from "../../engine/shard-status.js";
import type { Topology } from "../../model/topology.js";
import { slotOf } from "../../state/slots.js";
import { evenestCut, heaviestOf, type Piece, type ShardLoad, weightOf } from "./load.js";

/** How many handler calls are timed in an interval, give or take a factor of two. */
const SAMPLES = 512;
/** Generous figures for what a record costs outside its handler, and for a commit with its messages. */
const CHORE_MS = 0.02;
const COMMIT_MS = 10;
/** More unacknowledged output than a reader that keeps up leaves. */
const BACKLOG_BYTES = 1 << 20;

/** What one shard has done in an interval. */
export interface Work {
  /** Timed handler calls, weighted by the milliseconds that each stands for. */
  readonly calls: readonly Piece[];
  /** What is not timed, weighted by records: reading, writing, and taking records from other shards. */
  readonly chores: readonly Piece[];
  readonly commits: number;
  readonly isWaiting: boolean;
}

/** Times a random few of a shard's handler calls. The others cost a decrement. */
export class ShardSampler implements Sampler {
  /** Each timed call stands for this many. */
  #stride = 1;
  #untilNext = 1;
  #startMs = 0;
  #calls: Piece[] = [];
  readonly #reads = new Map<string, Piece>();

  beginCall(): boolean {
    if (--this.#untilNext > 0) return false;
    // At random, so that no pattern in the input can hide a key.
    this.#untilNext = 1 + Math.floor(Math.random() * (2 * this.#stride - 1));
    this.#startMs = performance.now();
    return true;
  }

  endCall(stage: string, key: string): void {
    this.#calls.push({ kind: "key", stage, key, slot: slotOf(key), weight: performance.now() - this.#startMs });
    if (this.#calls.length < 2 * SAMPLES) return;
    this.#calls = this.#calls.filter(() => Math.random() < 0.5);
    this.#stride *= 2;
  }

  noteRead(stage: string, slot: number, records: number): void {
    const weight = records + (this.#reads.get(`${slot} ${stage}`)?.weight ?? 0);
    this.#reads.set(`${slot} ${stage}`, { kind: "source", stage, key: "", slot, weight });
  }

  /** Ends the interval. `writes` is what the shard's sinks have taken in it. */
  take(writes: readonly Piece[]): Pick<Work, "calls" | "chores"> {
    const [samples, stride, reads] = [this.#calls, this.#stride, [...this.#reads.values()]];
    const fromElsewhere = Math.max(0, samples.length * stride - weightOf(reads));
    this.#calls = [];
    this.#reads.clear();
    this.#stride = this.#untilNext = 1;
    const arrivals = samples.map((call) => ({ ...call, weight: fromElsewhere / samples.length }));
    return {
      calls: samples.map((call) => ({ ...call, weight: call.weight * stride })),
      chores: [...reads, ...writes, ...arrivals],
    };
  }
}

/**
 * Shares out the time that a process was active. What its handlers did not take goes to the chores, by their counts.
 * But a shard with time to spare spends it on many small commits, which give way to more input, and so are no load.
 */
export function loadsOf(work: ReadonlyMap<string, Work>, activeMs: number, elapsedMs: number): ShardLoad[] {
  const all = [...work.values()];
  const handlersMs = weightOf(all.flatMap(({ calls }) => calls));
  const choreCount = weightOf(all.flatMap(({ chores }) => chores));
  const commitsMs = all.reduce((sum, { commits }) => sum + commits * COMMIT_MS, 0);
  const restMs = Math.max(0, activeMs - handlersMs);
  const choresMs = Math.max(Math.min(restMs, choreCount * CHORE_MS), restMs - commitsMs);
  const processBusy = Math.min(activeMs, handlersMs + choresMs) / elapsedMs;
  return Array.from(work, ([shard, { calls, chores, isWaiting }]) => {
    const timed = chores.map((chore) => ({ ...chore, weight: (chore.weight * choresMs) / (choreCount || 1) }));
    const pieces = [...calls, ...timed];
    const busy = (processBusy * weightOf(pieces)) / (handlersMs + choresMs || 1);
    return { shard, processBusy, busy, isWaiting, cut: evenestCut(pieces), heaviest: heaviestOf(pieces) };
  });
}

/** The shards of one process. */
export interface Measured {
  status(): ShardStatus[];
  /** Whether a computation has calls out to a service. */
  awaitsCalls(shard: string, stage: string): boolean;
}

/** Measures the load of one process's shards. */
export class LoadMeter {
  readonly #kinds: ReadonlyMap<string, string>;
  readonly #intervalMs: number;
  readonly #samplers = new Map<string, ShardSampler>();
  #before: readonly ShardStatus[] = [];
  #since = performance.eventLoopUtilization();
  #loads: readonly ShardLoad[] = [];

  constructor({ stages }: Topology, intervalMs: number) {
    this.#kinds = new Map(stages.map(({ name, kind }) => [name, kind]));
    this.#intervalMs = intervalMs;
  }

  /** For a shard that is about to open. */
  samplerFor(shard: string): Sampler {
    this.#samplers.set(shard, new ShardSampler());
    return this.#samplers.get(shard)!;
  }

  /** Those of the last whole interval. */
  loads(measured: Measured): readonly ShardLoad[] {
    const { active, idle } = performance.eventLoopUtilization(this.#since);
    if (active + idle < this.#intervalMs) return this.#loads;
    const shards = measured.status();
    const work = new Map(shards.map((shard) => [shard.name, this.#workOf(shard, measured)]));
    for (const name of this.#samplers.keys()) if (!work.has(name)) this.#samplers.delete(name);
    this.#before = shards;
    this.#since = performance.eventLoopUtilization();
    this.#loads = loadsOf(work, active, active + idle);
    return this.#loads;
  }

  #workOf(now: ShardStatus, measured: Measured): Work {
    const before = this.#before.find(({ name }) => name === now.name) ?? now;
    const ofKind = (kind: string): ShardStatus["stages"] =>
      now.stages.filter(({ name }) => this.#kinds.get(name) === kind);
    const writes = ofKind("sink").map(({ name, received }): Piece => {
      const weight = received - (before.stages.find((stage) => stage.name === name)?.received ?? 0);
      return { kind: "sink", stage: name, key: "", slot: 0, weight };
    });
    const isWaiting =
      now.outboxes.some(({ sizeBytes }) => sizeBytes >= BACKLOG_BYTES) ||
      ofKind("computation").some(({ name }) => measured.awaitsCalls(now.name, name));
    return { ...this.#samplers.get(now.name)!.take(writes), commits: now.commit - before.commit, isWaiting };
  }
}
