import type { Sampler } from "../../engine/host.js";
import type { ShardStatus } from "../../engine/shard-status.js";
import { slotOf } from "../../state/slots.js";
import { evenestCut, heaviestOf, type Piece, type ShardLoad, weightOf } from "./load.js";

/** How many handler calls are timed in an interval, give or take a factor of two. */
const SAMPLES = 512;

/** What one shard has done in an interval. */
export interface Work {
  /** Timed handler calls, weighted by the milliseconds that each stands for. */
  readonly calls: readonly Piece[];
  /** What is not timed, weighted by records: reading, writing, and taking records from other shards. */
  readonly chores: readonly Piece[];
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
  take(writes: readonly Piece[]): Work {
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

/** Shares out the time that a process was at work. What its handlers did not take goes to the chores, by their counts. */
export function loadsOf(work: ReadonlyMap<string, Work>, busyMs: number, elapsedMs: number): ShardLoad[] {
  const all = [...work.values()];
  const handlersMs = weightOf(all.flatMap(({ calls }) => calls));
  const msPerChore = Math.max(0, busyMs - handlersMs) / (weightOf(all.flatMap(({ chores }) => chores)) || 1);
  return Array.from(work, ([shard, { calls, chores }]) => {
    const pieces = [...calls, ...chores.map((chore) => ({ ...chore, weight: chore.weight * msPerChore }))];
    const busy = weightOf(pieces) / Math.max(busyMs, handlersMs, Number.MIN_VALUE);
    const processBusy = busyMs / elapsedMs;
    return { shard, processBusy, busy: busy * processBusy, cut: evenestCut(pieces), heaviest: heaviestOf(pieces) };
  });
}

/** Measures the load of one process's shards. */
export class LoadMeter {
  readonly #sinks: readonly string[];
  readonly #intervalMs: number;
  readonly #samplers = new Map<string, ShardSampler>();
  readonly #written = new Map<string, number>();
  #since = performance.eventLoopUtilization();
  #loads: readonly ShardLoad[] = [];

  constructor(sinks: readonly string[], intervalMs: number) {
    this.#sinks = sinks;
    this.#intervalMs = intervalMs;
  }

  /** For a shard that is about to open. */
  samplerFor(shard: string): Sampler {
    this.#samplers.set(shard, new ShardSampler());
    return this.#samplers.get(shard)!;
  }

  /** Those of the last whole interval. */
  loads(shards: readonly ShardStatus[]): readonly ShardLoad[] {
    const { active, idle } = performance.eventLoopUtilization(this.#since);
    if (active + idle < this.#intervalMs) return this.#loads;
    this.#since = performance.eventLoopUtilization();
    for (const name of this.#samplers.keys())
      if (!shards.some((shard) => shard.name === name)) this.#samplers.delete(name);
    const work = shards.map(
      (shard) => [shard.name, this.#samplers.get(shard.name)!.take(this.#writesOf(shard))] as const,
    );
    this.#loads = loadsOf(new Map(work), active, active + idle);
    return this.#loads;
  }

  #writesOf({ stages }: ShardStatus): Piece[] {
    return stages
      .filter(({ name }) => this.#sinks.includes(name))
      .map(({ name, received }) => {
        const weight = received - (this.#written.get(name) ?? received);
        this.#written.set(name, received);
        return { kind: "sink", stage: name, key: "", slot: 0, weight };
      });
  }
}
