import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { show } from "../engine/handler-error.js";
import { type Duration, durationMs } from "../model/duration.js";
import type { ConnectorCheck } from "./connector-check.js";
import { SourceBench, type SourceFixture } from "./source-bench.js";
import { CRASH_POINTS } from "./source-trial.js";

/** Long enough for a source that gives up at once to have done so. */
const OUTAGE_MS = 100;

interface Check {
  readonly name: string;
  readonly needs?: keyof SourceFixture;
  run(bench: SourceBench): Promise<void>;
}

const CHECKS: readonly Check[] = [
  {
    name: "gives old and new records once, and is not empty before it has caught up",
    async run(bench): Promise<void> {
      await bench.append(300);
      const trial = await bench.start();
      await bench.expectEachOnce(trial);
      for (const [partition, answers] of trial.answers) {
        if (!answers.includes("empty") || !answers.slice(answers.indexOf("empty")).some(Number.isInteger)) continue;
        throw new Error(`the partition ${show(partition)} said that it had caught up while it had records to give`);
      }
      await bench.append(30);
      await bench.expectEachOnce(trial);
    },
  },
  {
    name: "gives each partition's records in the same order every time",
    async run(bench): Promise<void> {
      await bench.append(100);
      const orders: Map<string, unknown[]>[] = [];
      while (orders.length < 2) {
        const trial = await bench.start();
        await bench.expectEachOnce(trial);
        orders.push(new Map(Array.from(trial.answers, ([name, answers]) => [name, answers.filter(Number.isInteger)])));
        await trial.crash();
      }
      if (!isDeepStrictEqual(orders[0], orders[1]))
        throw new Error("two jobs were given different partitions or orders");
    },
  },
  {
    name: "resumes after a crash at any point",
    async run(bench): Promise<void> {
      await bench.append(20);
      const trial = await bench.start();
      await bench.expectEachOnce(trial);
      for (const point of CRASH_POINTS) {
        await trial.crashAt(point, () => bench.append(50));
        await bench.append(10);
        await bench.expectEachOnce(trial).catch((error: Error) => {
          throw new Error(`after a crash ${point}: ${error.message}`, { cause: error });
        });
      }
      await trial.crash();
      await bench.append(10);
      await bench.expectEachOnce(trial);
    },
  },
  {
    name: "shares its partitions among workers",
    async run(bench): Promise<void> {
      await bench.append(60);
      const trial = await bench.start(3);
      await bench.expectEachOnce(trial);
      await trial.crashAt("before the acknowledgement", () => bench.append(60));
      await bench.expectEachOnce(trial);
    },
  },
  {
    name: "waits out an outage, and does not pass for idle meanwhile",
    needs: "down",
    async run(bench): Promise<void> {
      const { fixture } = bench;
      await bench.append(30);
      const trial = await bench.start();
      await bench.expectEachOnce(trial);
      await bench.append(200);
      await fixture.down!();
      try {
        await sleep(OUTAGE_MS);
        await trial.until(
          () => trial.standing.includes("loading"),
          () => "the system is down, but the source says that it has caught up, so its windows could close too soon",
        );
      } finally {
        await fixture.up!();
      }
      await bench.append(30);
      await bench.expectEachOnce(trial);
    },
  },
  {
    name: "can be started again during an outage",
    needs: "down",
    async run(bench): Promise<void> {
      const { fixture } = bench;
      await bench.append(30);
      const trial = await bench.start();
      await bench.expectEachOnce(trial);
      await trial.crash();
      await bench.append(30);
      await fixture.down!();
      const back = sleep(OUTAGE_MS).then(() => fixture.up!());
      await Promise.all([bench.expectEachOnce(trial).finally(() => back), back]);
    },
  },
  {
    name: "sets a bad record aside once, and goes on",
    needs: "appendGarbage",
    async run(bench): Promise<void> {
      await bench.append(10);
      await bench.fixture.appendGarbage!();
      const trial = await bench.start();
      for (let run = 0; run < 2; run++) {
        await bench.expectEachOnce(trial);
        await trial.crash();
        await bench.append(10);
      }
      await bench.expectEachOnce(trial);
      const { length } = trial.rejects.values;
      if (length !== 1) throw new Error(`one bad record was appended, but ${length} were set aside`);
    },
  },
  {
    name: "reads to the present end, and ends",
    needs: "finiteSource",
    async run(bench): Promise<void> {
      const { fixture } = bench;
      await bench.append(100);
      const trial = await bench.start(1, () => fixture.finiteSource!({ time: "ts" }));
      await trial.until(
        () => trial.hasEnded,
        () => "the finite source did not end",
      );
      await bench.expectEachOnce(trial);
    },
  },
];

/**
 * The checks that every source passes, for any test framework. Each runs the real engine on a fixture of its own.
 * `patience` is how long to wait for what should come: by default 20s.
 *
 * @example
 * for (const check of sourceChecks(newTopic)) test(check.name, async () => void (await check.run()));
 */
export function sourceChecks(
  newFixture: () => SourceFixture | Promise<SourceFixture>,
  { patience = "20s" }: { readonly patience?: Duration } = {},
): ConnectorCheck[] {
  const patienceMs = durationMs(patience, "patience");
  return CHECKS.map(({ name, needs, run }) => ({
    name,
    async run(): Promise<"passed" | "skipped"> {
      const bench = new SourceBench(await newFixture(), patienceMs);
      try {
        if (needs && !bench.fixture[needs]) return "skipped";
        await run(bench);
        return "passed";
      } finally {
        for (const trial of bench.trials) await trial.crash();
        await bench.fixture.close?.();
      }
    },
  }));
}
