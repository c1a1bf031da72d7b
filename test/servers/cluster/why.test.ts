import { count, pipeline, tumbling } from "millrace";
import { afterAll, beforeAll, expect, test } from "vitest";
import { askWhy, jobVitals } from "../../../src/rpc/status/client.js";
import { Queue } from "../../connectors/kit/queue.js";
import { calling } from "../../rpc/servers.js";
import { millrace } from "../../support/command.js";
import { at, fromQueue } from "../../vitals/watched.js";
import { type Postgres, startPostgres } from "../postgres/server.js";
import { clientOf, counters, loadsOf, PATIENTLY, startWorker } from "./in-process.js";

let postgres: Postgres;
beforeAll(async () => {
  postgres = await startPostgres();
});
afterAll(() => postgres.remove());

test("any worker answers for the cluster, and says that it is paused or that its database is away", async () => {
  const url = postgres.url(await postgres.createDatabase());
  const workers = [await startWorker(url, counters()), await startWorker(url, counters())];
  await expect.poll(() => loadsOf(url, workers), PATIENTLY).toEqual([2, 2]);
  await clientOf(workers[0].address).add();
  const connections = calling();
  const whole = {
    stages: [{ received: 20 }, { received: 20, isPartial: false }],
    workers: [{ isUp: true }, { isUp: true }],
    cluster: { isPaused: false, hasJoined: true },
  };
  const tells = async (kind) => {
    for (const { address } of workers) {
      await expect.poll(async () => (await askWhy(connections, address)).causes, PATIENTLY).toMatchObject([{ kind }]);
    }
  };
  for (const { address } of workers) {
    await expect.poll(() => jobVitals(connections, address), PATIENTLY).toMatchObject(whole);
  }
  await tells("flowing");
  await millrace(["cluster", "pause", "--cluster", url]);
  await tells("job-paused");
  await millrace(["cluster", "resume", "--cluster", url]);
  await tells("flowing");
  await postgres.stop();
  await tells("database-away");
  await postgres.start();
  await tells("flowing");
});

test("a cluster warns of late records", async () => {
  const url = postgres.url(await postgres.createDatabase());
  const queue = new Queue("only");
  queue.add("only", at(200), ...Array(50).fill(at(100)));
  const build = () => {
    const app = pipeline("late");
    const keyed = app.read("in", fromQueue(queue)).keyBy((record) => record.key);
    keyed.window(tumbling("1m")).aggregate("per-minute", { count: count() });
    return app;
  };
  const workers = [await startWorker(url, build(), { shards: 1 }), await startWorker(url, build(), { shards: 1 })];
  const advice = () => workers.flatMap(({ warnings }) => warnings).filter((text) => text.includes("--max-delay 2m"));
  await expect.poll(advice, PATIENTLY).toHaveLength(1);
});
