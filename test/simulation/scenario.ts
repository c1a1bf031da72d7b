import fc from "fast-check";
import { DEFAULT_LIMITS, type Limits } from "../../src/engine/host.js";
import { type Workload, workloads } from "../model/workload.js";
import { FAULTS } from "./faults.js";
import type { Weather } from "./network.js";
import type { Family, PipelineKind } from "./pipeline-kind.js";
import type { Random } from "./random.js";

/** What a seed settles before the run begins. */
export interface Scenario {
  readonly pipeline: string;
  readonly workload: Workload;
  /** Per node. */
  readonly shards: number;
  /** `"scattered"` deals the stages out to two nodes, so that records go back and forth between them. */
  readonly placement: "together" | "isolated" | "scattered";
  /** Whether user code runs in a service. */
  readonly remote: boolean;
  readonly limits: Limits;
  readonly batchRecords: number;
  readonly syncMs: number;
  readonly sinkWriteMs: number;
  readonly weather: Weather;
  /** Faults strike, and input arrives, for about this long. */
  readonly stormMs: number;
  readonly faults: readonly (keyof typeof FAULTS)[];
}

/** Each seed leaves some kinds of trouble out altogether, since one kind can hide what another would show. */
export function drawScenario(random: Random, family: Family): Scenario {
  const pipeline = drawPipeline(random, family);
  const placement = random.pick(["together", "together", "isolated", "scattered"] as const);
  const kinds = (Object.keys(FAULTS) as (keyof typeof FAULTS)[]).filter(() => random.chance(0.6));
  return {
    pipeline,
    workload: drawWorkload(random, family[pipeline]!),
    shards: random.pick(placement === "together" ? [1, 2, 2, 3, 4] : [1, 1, 1, 2, 2, 2, 3, 4]),
    placement,
    remote: random.chance(0.5),
    limits: {
      turnUnits: random.pick([1, 3, 10, DEFAULT_LIMITS.turnUnits]),
      cacheBytes: random.pick([1, 8000, DEFAULT_LIMITS.cacheBytes]),
      outboxBytes: random.pick([1, 200, DEFAULT_LIMITS.outboxBytes]),
      creditBytes: random.pick([1, 100, DEFAULT_LIMITS.creditBytes]),
      // Idle times and storms are a few milliseconds here.
      clockStepMs: 0,
    },
    batchRecords: random.pick([1, 4, 50]),
    syncMs: random.pick([0.3, 2, 8]),
    sinkWriteMs: random.pick([0.1, 2, 30]),
    weather: {
      latencyMs: random.pick([0.1, 1, 8]),
      dropChance: random.pick([0, 0.02, 0.15]),
      duplicateChance: random.pick([0, 0.05, 0.3]),
      replyDropChance: random.pick([0.1, 0.3, 0.5]),
    },
    stormMs: random.pick([60, 300, 1500]),
    faults: Array.from({ length: kinds.length > 0 ? random.pick([2, 8, 25]) : 0 }, () => random.pick(kinds)),
  };
}

/** A seed's first draw. */
export function drawPipeline(random: Random, family: Family): string {
  return random.pick(Object.keys(family));
}

function drawWorkload(random: Random, { shape }: PipelineKind): Workload {
  const options = { seed: random.between(0, 2 ** 31 - 1), numRuns: 1, unbiased: true };
  const workload = fc.sample(workloads(shape), options)[0]!;
  // The generator's few keys make for long sessions and many revisions. More of them reach every shard.
  const spread = random.pick([1, 1, 4]);
  const arrivals = workload.arrivals.map(({ value, ...arrival }) => ({
    ...arrival,
    value: { ...value, key: `${value.key}${value.id % spread}` },
  }));
  return { ...workload, arrivals };
}

export function describeScenario({ workload, faults, ...settings }: Scenario): string {
  const { arrivals, partitions, maxDelayMs } = workload;
  return JSON.stringify({ ...settings, records: arrivals.length, partitions, maxDelayMs, faults: faults.length });
}
