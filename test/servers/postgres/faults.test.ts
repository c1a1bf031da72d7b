import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { openDestination } from "../../../src/connectors/postgres/destination.js";
import { postgresSink } from "../../../src/connectors/postgres/index.js";
import { checkOptions } from "../../../src/connectors/postgres/options.js";
import { pipeline } from "../../../src/index.js";
import { sinkChecks } from "../../../src/testing/index.js";
import { tempFolder } from "../../support/temp-folder.js";
import { tableJob, withPostgres } from "./rig.js";

// The server's default loses acknowledged commits in a crash, unless the sink overrides it.
const database = withPostgres({ settings: { fsync: "off", synchronous_commit: "off", wal_writer_delay: "10s" } });
const NUMBERS = { table: "t", columns: { n: "int CHECK (n >= 0)" }, create: true };
const numbered = (...numbers) => numbers.map((n) => ({ n }));
const quietly = { onWarning: () => {} };

describe("conformance", () => {
  const checks = sinkChecks(async () => {
    const { sql, proxied } = await database();
    const { proxy, url } = await proxied();
    await sql("CREATE TABLE t (serial bigserial, id int, ts float8, text text CHECK (text <> 'refused'))");
    return {
      sink: () => postgresSink(url, { table: "t", columns: { id: "int", ts: "float8", text: "text" } }),
      read: () => sql("SELECT id, ts, text FROM t ORDER BY serial"),
      refusedText: "refused",
      down: proxy.cut,
      up: proxy.mend,
    };
  });
  for (const { name, run } of checks) test(name, async () => expect(await run()).toBe("passed"));
});

test.each(["client", "server"])("a COMMIT that is lost on its way from the %s changes nothing", async (side) => {
  const { sql, proxied } = await database();
  const { proxy, url } = await proxied();
  let [isCommitting, lost] = [false, 0];
  proxy.filter = (chunk, from) => {
    if (from === "client") isCommitting = chunk.includes("SET writer");
    return !(isCommitting && from === side && lost++ === 0);
  };
  const { app, letters } = tableJob(url, NUMBERS, numbered(1, -2, 3, -4), { deadLetters: true });
  await app.run(quietly);
  expect(lost).toBeGreaterThan(0);
  expect(await sql("SELECT n FROM t ORDER BY n")).toEqual(numbered(1, 3));
  expect(letters.take().map(({ value }) => value)).toEqual(numbered("-2", "-4"));
});

test("a server that stops answering is given up, and reached again", async () => {
  const { sql, proxied } = await database();
  const { proxy, url } = await proxied();
  await sql(`CREATE TABLE t (n int); CREATE SEQUENCE tries;
    CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS
      'BEGIN IF nextval(''tries'') = 1 THEN PERFORM pg_sleep(600); END IF; RETURN NEW; END';
    CREATE TRIGGER stall BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION stall()`);
  const warnings = [];
  await tableJob(url, { ...NUMBERS, timeout: "500ms" }, numbered(1, 2)).app.run({
    onWarning: (text) => warnings.push(text),
  });
  expect(warnings[0]).toMatch(new RegExp(`${proxy.port}.*timeout`));
  expect(await sql("SELECT n FROM t")).toEqual(numbered(1, 2));
});

test("a refused row is named, stops the job, and is written once the table takes it", async () => {
  const { url, sql } = await database();
  const state = join(tempFolder(), "state");
  const run = () => tableJob(url, NUMBERS, numbered(1, -2, 3)).app.run({ state });
  await expect(run()).rejects.toThrow(/"table" refused record .*-2.*t_n_check/);
  expect(await sql("SELECT n FROM t")).toEqual([]);
  await sql("ALTER TABLE t DROP CONSTRAINT t_n_check");
  await run();
  expect(await sql("SELECT n FROM t")).toEqual(numbered(1, -2, 3));
});

test("of two writers that both think a batch is theirs to write, one does", async () => {
  const { url, sql } = await database();
  const writers = await Promise.all(
    [1, 2].map(() => openDestination(checkOptions(url, NUMBERS), { name: "job/table", writerId: "same" })),
  );
  onTestFinished(() => void writers.map((writer) => writer.close()));
  await Promise.all(writers.map((writer) => writer.connect()));
  const batch = (id, timeMs = 0) => ({
    ...{ id, timeMs, refused: new Set(), isCommitted: (last) => Number(last) >= id },
    content: { count: 1, runs: [Buffer.from(`${id}\n`)] },
  });
  for (const id of [1, 2, 3]) await Promise.all(writers.map((writer) => writer.commit(batch(id))));
  await writers[0].commit(batch(2));
  await expect(writers[1].commit(batch(3, 99))).rejects.toThrow("a copy of this job's state");
  expect(await sql("SELECT n FROM t")).toEqual(numbered(1, 2, 3));
});

test("a new job writes a table only if it is empty or taken over, and the old job is then refused", async () => {
  const { url, sql } = await database();
  const folder = tempFolder();
  const run = (state, n, takeOver = false) =>
    tableJob(url, { ...NUMBERS, takeOver }, numbered(n)).app.run({ state: join(folder, state) });
  await run("first", 1);
  await expect(run("second", 2)).rejects.toThrow("this job did not write");
  await run("third", 3, true);
  await expect(run("first", 1, true)).rejects.toThrow("has lost data");
  expect(await sql("SELECT n FROM t")).toEqual(numbered(1, 3));
  await sql("TRUNCATE t");
  await run("fourth", 4);
  await sql("DROP TABLE t");
  await expect(run("fourth", 4)).rejects.toThrow("has lost data");
});

test("while the server is down the source waits, and after its crash every row is there once", async () => {
  const { url, sql, server } = await database();
  const [rows, text, partitions] = [560, "x".repeat(100_000), ["0"]];
  let position = 0;
  const poll = () => {
    if (position === rows) return "ended";
    return { values: [{ n: position, text }], position: ++position, sizeBytes: text.length };
  };
  const app = pipeline("job");
  const reader = { partitions: () => partitions, sole: true, live: false, poll, close: async () => {} };
  app
    .read("in", { settings: {}, finite: true, timing: { eventTime: false }, open: async () => reader })
    .write("table", postgresSink(url, { table: "t", columns: { n: "int", text: "text" } }));
  await sql(`CREATE TABLE t (n int, text text); ALTER TABLE t ALTER text SET STORAGE EXTERNAL;
    CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(600); END';
    CREATE TRIGGER hold BEFORE INSERT ON t FOR EACH ROW WHEN (NEW.n = 20 AND pg_postmaster_start_time() = '${
      (await sql("SELECT pg_postmaster_start_time()::text AS at"))[0].at
    }') EXECUTE FUNCTION hold(); CHECKPOINT`);
  const positions = [];
  const running = app.run({ ...quietly, onProgress: () => positions.push(position) });
  await expect
    .poll(() => sql("SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep'"), { timeout: 30_000 })
    .toHaveLength(1);
  await server.crash();
  positions.length = 0;
  await expect.poll(() => positions.length > 3 && positions.at(-4) === position, { timeout: 30_000 }).toBe(true);
  // Of 56 MB, 2 are written, and what is unwritten is bounded by the outbox, of 32 MiB.
  expect(position).toBeLessThan(450);
  await server.start();
  await running;
  expect(await sql("SELECT count(*)::int AS rows, count(DISTINCT n)::int AS different FROM t")).toEqual([
    { rows, different: rows },
  ]);
});
