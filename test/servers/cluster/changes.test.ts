import { join } from "node:path";
import { computation, grpcSource, pipeline } from "millrace";
import { afterAll, beforeAll, expect, test } from "vitest";
import { shardsAt } from "../../../src/rpc/shards/client.js";
import { millrace } from "../../support/command.js";
import { tempFolder } from "../../support/temp-folder.js";
import { type Postgres, startPostgres } from "../postgres/server.js";
import { clientOf, counters, loadsOf, PATIENTLY, startWorker, viewOf } from "./in-process.js";

let postgres: Postgres;
beforeAll(async () => {
  postgres = await startPostgres();
});
afterAll(() => postgres.remove());

/** Adds to every key until it is stopped, and then says how often. */
function load(address) {
  const client = clientOf(address);
  let [rounds, isStopped] = [0, false];
  const running = (async () => {
    for (; !isStopped; rounds++) await client.add();
  })();
  return async () => {
    isStopped = true;
    await running;
    return rounds;
  };
}

test("shards are split and merged across workers under load, whichever worker is asked", async () => {
  const name = await postgres.createDatabase();
  const url = postgres.url(name);
  const workers = [
    await startWorker(url, counters(), { shards: 2 }),
    await startWorker(url, counters(), { shards: 2 }),
  ];
  await expect.poll(() => loadsOf(url, workers), PATIENTLY).toEqual([1, 1]);
  const stop = load(workers[0].address);
  const moves = [
    [{ kind: "split", shard: "main.0" }, ["main.2", "main.3", "main.1"]],
    [{ kind: "merge", shard: "main.3", neighbour: "main.1" }, ["main.2", "main.4"]],
    [{ kind: "scale", count: 4 }, ["main.2", "main.5", "main.6", "main.7"]],
  ];
  for (const [index, [request, names]] of moves.entries()) {
    const { shards } = await shardsAt(workers[index % 2].address, {}).move(request);
    expect(shards.map((shard) => shard.name)).toEqual(names);
  }
  const rounds = await stop();
  await expect.poll(clientOf(workers[1].address).counts, PATIENTLY).toEqual(new Set([rounds]));
  await expect.poll(() => loadsOf(url, workers), PATIENTLY).toEqual([2, 2]);
  const rows = async () => (await postgres.query(name, "SELECT FROM millrace_cluster.shards")).length;
  await expect.poll(rows, PATIENTLY).toBe(4);
});

function tally(version) {
  const app = pipeline("counters");
  const step = version === 1 ? 1 : 100;
  app
    .read("events", grpcSource<{ key: string }>())
    .keyBy((event) => event.key)
    .process(
      "totals",
      computation({
        version,
        migrate: (ctx, old) => ctx.state.set({ count: 100 * old.value.count }),
        processRecord: (ctx) => ctx.state.set({ count: (ctx.state.get()?.count ?? 0) + step }),
      }),
    );
  return app;
}

test("a rolling deploy migrates the state once the last old worker has left, and loses nothing", async () => {
  const url = postgres.url(await postgres.createDatabase());
  const old = await startWorker(url, tally(1), { shards: 2 });
  const fresh = [await startWorker(url, tally(2), { shards: 2 }), await startWorker(url, tally(2), { shards: 2 })];
  const stop = load(fresh[0].address);
  await clientOf(old.address).add();
  expect(await loadsOf(url, [old, ...fresh])).toEqual([2, 0, 0]);
  await old.leave();
  await expect.poll(() => loadsOf(url, fresh), PATIENTLY).toEqual([1, 1]);
  const rounds = 1 + (await stop());
  await expect.poll(clientOf(fresh[1].address).counts, PATIENTLY).toEqual(new Set([100 * rounds]));
  await expect(startWorker(url, tally(1))).rejects.toThrow(/the cluster's job "counters".*version/s);
});

test("a job moves into a cluster and out again through backups, and the commands steer it", async () => {
  const url = postgres.url(await postgres.createDatabase());
  const cwd = tempFolder();
  const run = async (...args) => {
    const { status, stdout, stderr } = await millrace(args, { cwd });
    return { status, text: stdout + stderr };
  };
  const runLocally = async (state, use) => {
    const stopping = new AbortController();
    let running: Promise<unknown>;
    const address = await new Promise((onListening) => {
      running = counters().run({ state: join(cwd, state), signal: stopping.signal, onListening });
    });
    await use(clientOf(address)).finally(() => stopping.abort());
    await running;
  };
  await runLocally("alone", (client) => client.add());
  await run("backup", "in.backup", "--state", "alone");
  expect((await run("restore", "in.backup", "--cluster", url)).text).toMatch(/^Restored .* to the cluster/);

  const workers = [
    await startWorker(url, counters(), { name: "one" }),
    await startWorker(url, counters(), { name: "two" }),
  ];
  const client = clientOf(workers[1].address);
  await client.add();
  expect(await run("cluster", "drain", "one", "--cluster", url)).toMatchObject({ status: 0 });
  await client.add();
  const { text } = await run("cluster", "status", "--cluster", url);
  expect(text).toMatch(/^counters: 1 of 1 shard up\n.*\none .* drained .*\ntwo .* up +1.*main\.0 +up +two/s);
  expect((await run("cluster", "drain", "two", "--cluster", url)).text).toMatch(
    /no other worker can run shard main\.0/,
  );

  await run("cluster", "pause", "--cluster", url);
  expect((await viewOf(url)).shards[0].owner).toBeUndefined();
  await run("cluster", "resume", "--cluster", url);
  await client.add();
  await run("backup", "out.backup", "--cluster", url);
  expect((await run("cluster", "remove", "counters", "--cluster", url)).text).toMatch(/has workers \(.*\); stop them/);
  await Promise.all(workers.map((worker) => worker.leave()));
  await run("cluster", "remove", "counters", "--cluster", url);
  expect(await viewOf(url)).toBeUndefined();

  await run("restore", "out.backup", "--state", "again");
  await runLocally("again", async (local) => expect(await local.counts()).toEqual(new Set([4])));
});
