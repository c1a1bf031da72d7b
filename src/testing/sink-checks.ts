import { setTimeout as sleep } from "node:timers/promises";
import { type Duration, durationMs } from "../model/duration.js";
import { MillraceError } from "../model/errors.js";
import type { ConnectorCheck } from "./connector-check.js";
import type { SampleRecord } from "./sample-record.js";
import { SinkBench, type SinkFixture } from "./sink-bench.js";
import { CRASH_POINTS } from "./sink-saboteur.js";
import { keyOf, type SinkTrial } from "./sink-trial.js";

/**
 * What a sink claims.
 *
 * @example
 * sinkChecks(newQueue, { guarantee: "at-least-once", ordered: false })
 */
export interface SinkCheckOptions {
  /** The default is `"exactly-once"`. */
  readonly guarantee?: "exactly-once" | "at-least-once";
  /** Whether `read` gives each key's records in the order in which they were sent. By default it must. */
  readonly ordered?: boolean;
  /** How long to wait for what should come. The default is 20s. */
  readonly patience?: Duration;
}

/** Long enough for a sink that gives up at once to have done so. */
const OUTAGE_MS = 100;
/** Thrown by a check that needs what the fixture lacks. */
const SKIPPED = Symbol("skipped");

const CHECKS: Readonly<Record<string, (bench: SinkBench) => Promise<void>>> = {
  async "writes small and large batches from several workers, and nothing more once it has finished"(bench) {
    const trial = bench.newJob({ shards: 3 });
    trial.send(bench.records(1));
    await bench.expectWritten(trial, "after one record");
    trial.send([...bench.records(100), ...bench.records(24, "long ".repeat(10_000))]);
    trial.endInput();
    await bench.expectWritten(trial, "at the end of the input");
    await trial.stop();
    await bench.expectWritten(trial, "after running the finished job again");
  },

  async "resumes after a crash at any point"(bench) {
    const trial = bench.newJob();
    for (const point of [...CRASH_POINTS].reverse()) {
      await trial.crashAt(point, bench.records(10));
      trial.send(bench.records(3));
      await bench.expectWritten(trial, `after a crash ${point}`);
    }
  },

  async "resumes when a backlog was written in part, or in full"(bench) {
    const trial = bench.newJob();
    for (const point of CRASH_POINTS.slice(2)) {
      for (const count of [5, 1, 8]) await trial.strand(bench.records(count));
      await trial.crashAt(point, []);
      await trial.strand(bench.records(2));
      await bench.expectWritten(trial, `after a backlog, and a crash ${point}`);
    }
  },

  async "waits out an outage, and holds on to its batches meanwhile"(bench) {
    const { fixture } = bench;
    if (!fixture.down || !fixture.up) throw SKIPPED;
    const trial = bench.newJob();
    trial.send(bench.records(10));
    await trial.write();
    await during(fixture, async () => {
      for (let turn = 0; turn < 3; turn++) {
        trial.send(bench.records(10));
        await trial.until(() => trial.isCommitted, "the sink took no records");
      }
      await sleep(OUTAGE_MS);
      if (trial.isWritten)
        throw new Error("the destination is down, but the sink says that it has written its batches");
    });
    await bench.expectWritten(trial, "after an outage");
  },

  async "can be stopped and started again during an outage"(bench) {
    const { fixture } = bench;
    if (!fixture.down || !fixture.up) throw SKIPPED;
    const trial = bench.newJob();
    trial.send(bench.records(10));
    await trial.write();
    await during(fixture, async () => {
      trial.send(bench.records(10));
      await trial.until(() => trial.isCommitted, "the sink took no records");
      await trial.stop();
      trial.send(bench.records(10));
      trial.start();
      await sleep(OUTAGE_MS);
    });
    await bench.expectWritten(trial, "after a start during an outage");
  },

  async "does not take another job's output for its own"(bench) {
    const first = bench.newJob();
    first.send(bench.records(10));
    await first.write();
    await first.stop();
    const second = bench.newJob();
    second.send(bench.records(15));
    await expectWrittenOrRefused(bench, second, "in a new job, on a destination that was in use");
  },

  async "does not go on as if nothing had happened when its state has gone back"(bench) {
    const trial = bench.newJob();
    trial.send(bench.records(10));
    await trial.write();
    await trial.stop();
    const backups = { restored: trial.backUp(), copied: trial.backUp() };
    for (const count of [4, 6]) {
      trial.send(bench.records(count));
      await trial.write();
    }
    for (const how of ["restored", "copied"] as const) {
      await trial.crash();
      await trial.goBack(backups[how], how);
      trial.send(bench.records(5));
      await expectWrittenOrRefused(bench, trial, `after older state was ${how}`);
    }
  },

  async "gives each refused record to the dead letters once"(bench) {
    const { refusedText } = bench.fixture;
    if (refusedText === undefined) throw SKIPPED;
    const trial = bench.newJob({ readsDeadLetters: true });
    const refused: SampleRecord[] = [];
    for (const point of CRASH_POINTS) {
      const records = [2, 1, 3, 2].flatMap((count, nth) => bench.records(count, nth % 2 ? refusedText : undefined));
      refused.push(...records.filter(({ text }) => text === refusedText));
      await trial.crashAt(point, records);
      await bench.expectWritten(trial, `after a crash ${point}`, refused);
      const given = trial.deadLetters.values.map(({ key, timestamp }) => `${key} at ${timestamp}`).sort();
      const wanted = refused.map((record) => `${keyOf(record)} at ${record.ts}`).sort();
      if (given.join() !== wanted.join())
        throw new Error(`after a crash ${point}: the dead letters are [${given}], not [${wanted}]`);
    }
  },

  async "stops at a refused record while nothing reads the dead letters"(bench) {
    const { refusedText } = bench.fixture;
    if (refusedText === undefined) throw SKIPPED;
    const trial = bench.newJob();
    trial.send([...bench.records(3), ...bench.records(1, refusedText), ...bench.records(3)]);
    for (const run of ["first", "second"]) {
      if (!(await isRefused(trial.write()))) throw new Error(`the ${run} run went on past a refused record`);
    }
  },
};

async function during(outage: SinkFixture, work: () => Promise<void>): Promise<void> {
  await outage.down!();
  await work().finally(() => outage.up!());
}

/** True if the work fails with an error that tells the user to mend the output. */
async function isRefused(work: Promise<void>): Promise<boolean> {
  try {
    await work;
    return false;
  } catch (error) {
    if (MillraceError.is(error) && error.code === "FIX_OUTPUT") return true;
    throw error;
  }
}

/** A refusal must hold when the job is simply run again. */
async function expectWrittenOrRefused(bench: SinkBench, trial: SinkTrial, when: string): Promise<void> {
  if (await isRefused(bench.expectWritten(trial, when)))
    await isRefused(bench.expectWritten(trial, `${when}, at the second try`));
}

/**
 * The checks that every sink passes, for any test framework. Each runs the real engine on a fixture of its own.
 *
 * @example
 * for (const check of sinkChecks(newTable)) test(check.name, async () => void (await check.run()));
 */
export function sinkChecks(
  newFixture: () => SinkFixture | Promise<SinkFixture>,
  { guarantee = "exactly-once", ordered = true, patience = "20s" }: SinkCheckOptions = {},
): ConnectorCheck[] {
  if (guarantee !== "exactly-once" && guarantee !== "at-least-once") {
    throw new MillraceError("FIX_USAGE", 'sinkChecks: `guarantee` must be "exactly-once" or "at-least-once"');
  }
  const claims = {
    isExact: guarantee === "exactly-once",
    isOrdered: ordered,
    patienceMs: durationMs(patience, "patience"),
  };
  return Object.entries(CHECKS).map(([name, check]) => ({
    name,
    async run(): Promise<"passed" | "skipped"> {
      const bench = new SinkBench(await newFixture(), claims);
      try {
        await check(bench);
        return "passed";
      } catch (error) {
        if (error === SKIPPED) return "skipped";
        throw error;
      } finally {
        for (const trial of bench.trials) await trial.crash();
        await bench.fixture.close?.();
      }
    },
  }));
}
