import { connectLogs } from "millrace/client";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { startMillrace } from "../../support/command.js";
import { type Postgres, startPostgres } from "../postgres/server.js";
import { PATIENTLY, viewOf } from "./in-process.js";

let postgres: Postgres;
beforeAll(async () => {
  postgres = await startPostgres();
});
afterAll(() => postgres.remove());

test("logs outlive their server and its disk, and any server takes their clients", async () => {
  const url = postgres.url(await postgres.createDatabase());
  const serve = async () => {
    const server = startMillrace(`log serve --cluster ${url} --lease 2s --snapshot-every 20KiB`);
    await expect.poll(() => server.printed.stderr, PATIENTLY).toMatch(/ at \S+\n/);
    return { ...server, address: / at (\S+)\n/.exec(server.printed.stderr)[1] };
  };
  const first = await serve();
  await expect.poll(async () => (await viewOf(url, "logs")).shards[0].owner, PATIENTLY).toBeDefined();
  const logs = connectLogs((await serve()).address);
  onTestFinished(() => logs.close());
  await logs.create("clicks");
  const values = Array.from({ length: 40 }, (_, n) => n);
  for (const value of values) {
    const appended = logs.append("clicks", [{ key: "ada", value }]);
    if (value === 30) first.child.kill("SIGKILL");
    await appended;
  }
  expect((await logs.get("clicks")).records.map(({ value }) => value)).toEqual(values);
  expect((await viewOf(url, "logs")).shards[0]).toMatchObject({ epoch: 2 });
});
