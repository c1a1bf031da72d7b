import { DEFAULT_LIMITS } from "../engine/host.js";
import { planLayout } from "../engine/layout.js";
import { type Duration, durationMs } from "../model/duration.js";
import { MillraceError } from "../model/errors.js";
import type { Topology } from "../model/topology.js";
import type { Pipeline } from "../runtime/app.js";
import { buildReport, endStatus } from "../runtime/build-report.js";
import type { JobReport } from "../runtime/report.js";
import { TestClock } from "./test-clock.js";
import { TestCluster } from "./test-cluster.js";
import { ScriptedSource, type TestSource } from "./test-source.js";

export interface TestJobOptions {
  /** How many shards the keys are spread over. More than one shows what a shuffle would. The default is 1. */
  readonly shards?: number;
  /** The most records and timers in one commit. */
  readonly turnRecords?: number;
  /** The state cache's budget. A tiny one makes every value go through its stored form. */
  readonly cacheBytes?: number;
  /** Crashes the job after each commit, to show that handlers keep nothing outside their state. */
  readonly restartAfterEveryCommit?: boolean;
  /** Where the wall clock starts. The default is the real time. */
  readonly now?: number;
}

export interface TestRecord<T> {
  readonly value: T;
  readonly timestamp: number;
  /** The default is the source's first. */
  readonly partition?: string;
}

/** A running job under a test's control. Each call resolves once all of its effects have reached the sinks. */
export interface TestJob {
  send<T>(source: TestSource<T>, value: T, timestamp: number, options?: { readonly partition?: string }): Promise<void>;
  sendAll<T>(source: TestSource<T>, records: Iterable<TestRecord<T>>): Promise<void>;
  /** Promises that nothing older than `time` is still to come: on one partition, or by default on all. */
  advanceWatermark<T>(source: TestSource<T>, time: number, options?: { readonly partition?: string }): Promise<void>;
  /** Moves the wall clock, which otherwise stands still. */
  advanceClock(by: Duration): Promise<void>;
  /** Drops everything in memory, as `kill -9` would, and resumes from the last commit. */
  restart(): Promise<void>;
  /**
   * Deploys a changed pipeline over the job's state, and returns what a run would print of that. Give it the same
   * test sources and sinks. If the upgrade is refused or a migration throws, so does this, and the old job goes on.
   *
   * @example
   * await job.upgrade(secondVersion(clicks, alerts));
   */
  upgrade(app: Pipeline): Promise<string[]>;
  /** Ends every test source, which closes all windows and fires the remaining timers. */
  finish(): Promise<JobReport>;
}

/**
 * Starts a pipeline on the real engine, with its state in memory and a clock that only the test moves.
 *
 * @example
 * const job = await testJob(app);
 * await job.send(clicks, { user: "ada" }, 1_000);
 * await job.advanceWatermark(clicks, 61_000);
 * expect(alerts.take()).toHaveLength(1);
 */
export async function testJob(app: Pipeline, options: TestJobOptions = {}): Promise<TestJob> {
  const { shards = 1, turnRecords = DEFAULT_LIMITS.turnUnits, cacheBytes = DEFAULT_LIMITS.cacheBytes } = options;
  let topology = app.topology();
  let sources = scriptedSourcesOf(topology, turnRecords);
  const clock = new TestClock(options.now ?? Date.now());
  const cluster = new TestCluster({
    topology,
    layout: planLayout(topology, { shards, isolate: false }),
    limits: { ...DEFAULT_LIMITS, turnUnits: turnRecords, cacheBytes, clockStepMs: 0 },
    clock,
    restartAfterEveryCommit: options.restartAfterEveryCommit ?? false,
  });
  const scripted = <T>(source: TestSource<T>): ScriptedSource<T> => {
    if (sources.includes(source as ScriptedSource<unknown>)) return source as ScriptedSource<T>;
    throw new MillraceError("FIX_USAGE", "that is not a testSource which this pipeline reads");
  };

  const job: TestJob = {
    send: (source, value, timestamp, where) => job.sendAll(source, [{ value, timestamp, ...where }]),
    async sendAll(source, records): Promise<void> {
      for (const { partition = source.partitions[0]!, ...step } of records) scripted(source).append(partition, step);
      await cluster.settle();
    },
    async advanceWatermark(source, watermark, where): Promise<void> {
      const partitions = where?.partition === undefined ? source.partitions : [where.partition];
      for (const partition of partitions) scripted(source).append(partition, { watermark });
      await cluster.settle();
    },
    async advanceClock(by): Promise<void> {
      clock.advance(durationMs(by, "advanceClock"));
      await cluster.settle();
    },
    async restart(): Promise<void> {
      await cluster.crash();
      await cluster.settle();
    },
    async upgrade(changed): Promise<string[]> {
      const next = changed.topology();
      const account = await cluster.upgrade(next, planLayout(next, { shards, isolate: false }));
      topology = next;
      sources = scriptedSourcesOf(next, turnRecords);
      await cluster.settle();
      return account;
    },
    async finish(): Promise<JobReport> {
      for (const source of sources) source.ended = true;
      let status = await cluster.settle();
      // A source that is not scripted, such as a file, can still be loading.
      while (!status.every((shard) => shard.sourcesExhausted && shard.settled)) {
        await new Promise((resolve) => setImmediate(resolve));
        // A message that is pending ends only by its timeouts and retries.
        if (status.some((shard) => !shard.settled)) clock.advance(1000);
        status = await cluster.settle();
      }
      await cluster.crash();
      return buildReport(topology, status, endStatus(topology));
    },
  };
  await cluster.settle();
  return job;
}

/** Also keeps their batches within a turn. */
function scriptedSourcesOf(topology: Topology, turnRecords: number): ScriptedSource<unknown>[] {
  const sources = topology.stages.map((stage) => (stage.kind === "source" ? stage.source : undefined));
  const scripted = sources.filter((source) => source instanceof ScriptedSource);
  for (const source of scripted) source.batchRecords = Math.min(source.batchRecords, turnRecords);
  return scripted;
}
