import fc from "fast-check";
import { expect, test } from "vitest";
import { postgresSink } from "../../../src/connectors/postgres/index.js";
import { count, Decimal, pipeline, session } from "../../../src/index.js";
import { testJob, testSource } from "../../../src/testing/index.js";
import { tableJob, withPostgres } from "./rig.js";

const database = withPostgres({ settings: { fsync: "off", timezone: "Asia/Tehran", datestyle: "ISO, DMY" } });

async function write(url, options, values, flags?) {
  const { app, letters } = tableJob(url, { table: "t", ...options }, values, flags);
  await app.run({ onWarning: (message) => expect.unreachable(message) });
  return letters.take();
}

test("every kind of value arrives exactly", async () => {
  const { url, sql } = await database();
  const cases = [
    [
      "numeric",
      Decimal.parse("-12345678901234567890.000000000000000000010"),
      "-12345678901234567890.000000000000000000010",
    ],
    ["numeric", 0.1 + 0.2, "0.30000000000000004"],
    ["numeric", 1e21, "1000000000000000000000"],
    ["numeric", 10n ** 30n + 1n, "1000000000000000000000000000001"],
    ["bigint", -(2n ** 63n), "-9223372036854775808"],
    ["double precision", Number.NEGATIVE_INFINITY, "-Infinity"],
    ["double precision", Number.NaN, "NaN"],
    ["boolean", false, "false"],
    ["text", "\\N", "\\N"],
    ["text", "", ""],
    ["text", undefined, null],
    ["text", "a\tb\r\n\\.\n日本 🙂", "a\tb\r\n\\.\n日本 🙂"],
    ["timestamptz", new Date("2026-03-04T05:06:07.089Z"), "2026-03-04 08:36:07.089+03:30"],
    ["timestamp", -1, "1969-12-31 23:59:59.999"],
    ["timestamp", new Date("+020000-01-02T03:04:05Z"), "20000-01-02 03:04:05"],
    ["date", new Date("0000-02-03T23:00:00Z"), "0001-02-03 BC"],
    ["bytea", Uint8Array.of(0, 92, 255), "\\x005cff"],
    [
      "jsonb",
      { n: 2n ** 70n, d: Decimal.parse("1.10"), s: "\\\n" },
      '{"d": 1.10, "n": 1180591620717411303424, "s": "\\\\\\n"}',
    ],
    ["jsonb", "plain", '"plain"'],
    ["json", ["\0"], '["\\u0000"]'],
    ["text[]", ['a,"b"', null, "NULL", "\\"], '{"a,\\"b\\"",NULL,"NULL","\\\\"}'],
    ["integer[][]", [[1], [2]], "{{1},{2}}"],
    ["jsonb[]", [[1], "a"], '{[1],"\\"a\\""}'],
  ];
  const by = (part) => Object.fromEntries(cases.map((entry, index) => [`c${index}`, entry[part]]));
  for (const [table, key] of [["appended"], ["upserted", ["c0"]]]) {
    await write(url, { table, key, columns: by(0), create: true }, [by(1)]);
    expect(await sql(`SELECT ${Object.keys(by(0)).map((name) => `${name}::text`)} FROM ${table}`)).toEqual([by(2)]);
  }
});

test("any text and any time come back as they were", async () => {
  const { url, sql } = await database();
  const text = fc.string({
    unit: fc.oneof(fc.constantFrom(..."\\\t\n\r.N'\""), fc.string({ unit: "grapheme", maxLength: 1 })),
    maxLength: 50,
  });
  const at = fc.oneof(fc.integer({ min: -2e14, max: 8e15 }), fc.integer({ min: -1e8, max: 1e8 }));
  const rows = fc.sample(fc.record({ text, at }), { seed: 1, numRuns: 2000 }).map((row, id) => ({ id, ...row }));
  await write(url, { columns: { id: "int", text: "text", at: "timestamptz" }, create: true }, rows);
  expect(await sql("SELECT id, text, (extract(epoch FROM at) * 1000)::float8 AS at FROM t ORDER BY id")).toEqual(rows);
});

test("names are quoted, whatever they hold", async () => {
  const { url, sql } = await database();
  await sql('CREATE SCHEMA "My ""schema"');
  const options = {
    schema: 'My "schema',
    table: "a.b'; DROP\\",
    columns: { end: "int", 'x"); --': "text", constructor: "text" },
  };
  await write(url, { ...options, key: ["end", "constructor"], create: true }, [{ end: 1, 'x"); --': "y" }]);
  expect(await sql(`SELECT * FROM "My ""schema"."a.b'; DROP\\"`)).toEqual([
    { end: 1, 'x"); --': "y", constructor: null },
  ]);
});

test.each(["UNIQUE", "UNIQUE NULLS NOT DISTINCT"])(
  "with %s, upserts and retractions give what applying them one by one gives, however they are batched",
  async (unique) => {
    const { url, sql } = await database();
    const part = fc.constantFrom(null, 1, 2);
    const change = fc.record({ a: part, b: part, n: fc.nat(), retract: fc.boolean() });
    const batches = fc.sample(fc.array(change, { minLength: 1, maxLength: 25 }), { seed: 2, numRuns: 25 });
    await sql(`CREATE TABLE t (a int, b int, n int NOT NULL, ${unique} (a, b))`);
    const [app, source] = [pipeline("job"), testSource()];
    app
      .read("in", source)
      .write("t", postgresSink(url, { table: "t", columns: { a: "int", b: "int", n: "int" }, key: ["a", "b"] }));
    const job = await testJob(app);
    const model = new Map();
    for (const batch of batches) {
      for (const { retract, ...row } of batch) {
        if (retract) model.delete(`${row.a},${row.b}`);
        else model.set(`${row.a},${row.b}`, row);
      }
      await job.sendAll(
        source,
        batch.map((value) => ({ value, timestamp: 0 })),
      );
      expect(new Set(await sql("SELECT * FROM t"))).toEqual(new Set(model.values()));
    }
    await job.finish();
  },
);

test("an upsert goes by the table's own equality, and leaves its other columns alone", async () => {
  const { url, sql } = await database();
  await sql(
    "CREATE TABLE t (k numeric UNIQUE, n int, note text DEFAULT 'new'); INSERT INTO t VALUES (1, 0, 'old'), (NULL, 0, 'old')",
  );
  const rows = [{ k: "1.0", n: 1 }, { k: "1.00", n: 2 }, { n: 3 }, { k: 2, n: 4 }];
  await write(url, { columns: { k: "numeric", n: "int" }, key: ["k"] }, rows);
  expect(await sql("SELECT n, note FROM t ORDER BY n")).toEqual([
    { n: 2, note: "old" },
    { n: 3, note: "old" },
    { n: 4, note: "new" },
  ]);
});

test("sessions that a late record joins are replaced by one row", async () => {
  const { url, sql } = await database();
  const [app, source] = [pipeline("job"), testSource()];
  const columns = { key: "text", start: "timestamptz", end: "timestamptz", n: "int" };
  app
    .read("in", source)
    .keyBy(() => "ada")
    .window(session("10s"), { allowedLateness: "1h" })
    .aggregate("visits", { n: count() })
    .write("t", postgresSink(url, { table: "t", columns, key: ["key", "start", "end"], create: true }));
  const job = await testJob(app, { shards: 2, restartAfterEveryCommit: true });
  await job.sendAll(
    source,
    [0, 15_000].map((timestamp) => ({ value: 1, timestamp })),
  );
  await job.advanceWatermark(source, 60_000);
  expect(await sql("SELECT n FROM t")).toEqual([{ n: 1 }, { n: 1 }]);
  await job.send(source, 1, 8000);
  await job.finish();
  expect(await sql("SELECT * FROM t")).toEqual([{ key: "ada", start: new Date(0), end: new Date(25_000), n: 3 }]);
});

test("a retraction is appended only to a table with a column for it", async () => {
  const { url, sql } = await database();
  const rows = [{ n: 1 }, { n: 1, retract: true }];
  await expect(write(url, { columns: { n: "int" }, create: true }, rows)).rejects.toThrow(
    "a retraction cannot be appended",
  );
  await write(url, { table: "log", columns: { n: "int", retract: "boolean" }, create: true }, rows);
  expect(await sql("SELECT retract FROM log")).toEqual([{ retract: null }, { retract: true }]);
});

test.each([["appended"], ["upserted", ["id"]]])(
  "each row that cannot be %s is a dead letter, and the rest are written",
  async (_, key) => {
    const { url, sql } = await database();
    await sql(`CREATE TABLE owners (id int PRIMARY KEY); INSERT INTO owners VALUES (1);
    CREATE TABLE t (id int PRIMARY KEY, name varchar(3) NOT NULL CHECK (name <> 'no'), owner int REFERENCES owners DEFERRABLE INITIALLY DEFERRED)`);
    const bad = new Map([
      [0, [{ name: "long" }, 'column "name": value too long']],
      [100, [{ name: "a\0\t" }, "invalid byte sequence"]],
      [101, [{ name: "\ud83d" }, "invalid byte sequence"]],
      [102, [{ name: null }, "not-null"]],
      [200, [{ name: "no" }, "t_name_check"]],
      [250, [{ owner: "1.5" }, 'column "owner": invalid input']],
      [299, [{ owner: "2" }, "t_owner_fkey"]],
    ]);
    const rows = Array.from({ length: 300 }, (_, id) => ({
      id: String(id),
      name: "ok",
      owner: "1",
      ...bad.get(id)?.[0],
    }));
    const letters = await write(url, { columns: { id: "int", name: "text", owner: "int" }, key }, rows, {
      deadLetters: true,
    });
    expect(letters).toMatchObject(
      [...bad].map(([id, [, reason]]) => ({ value: rows[id], error: expect.stringContaining(reason) })),
    );
    expect((await sql("SELECT id FROM t ORDER BY id")).map(({ id }) => id)).toEqual(
      [...rows.keys()].filter((id) => !bad.has(id)),
    );
  },
);

test.each([
  ["", {}, /there is no table "test_\d+"."t" at postgres:.*create: true/],
  ["CREATE TABLE t (m int)", {}, /has no column "n", only "m"/],
  ["CREATE TABLE t (n int)", { key: ["n"] }, /add a primary key or unique constraint/],
  ["", { create: true, schema: "absent" }, /schema "absent" does not exist; create the schema/],
  ["", { create: true, columns: { n: "integr" } }, /type "integr" does not exist/],
])("a table that cannot take any row is refused before any comes: %s %j", async (setUp, options, message) => {
  const { url, sql } = await database();
  await sql(setUp);
  await expect(write(url, { columns: { n: "int" }, ...options }, [])).rejects.toThrow(message);
});

test("a user who may create nothing writes to tables that are there", async () => {
  const { url, sql } = await database();
  await write(url, { table: "first", columns: { n: "int" }, create: true }, []);
  const [{ schema }] = await sql("SELECT current_schema() AS schema");
  await sql(
    `CREATE TABLE t (n int); CREATE USER clerk; GRANT USAGE ON SCHEMA ${schema} TO clerk; GRANT ALL ON millrace_sinks TO clerk`,
  );
  const asClerk = () => write(url.replace("millrace@", "clerk@"), { columns: { n: "int" }, create: true }, [{ n: 1 }]);
  await expect(asClerk()).rejects.toThrow("permission denied for table t; grant");
  await sql("GRANT INSERT ON t TO clerk");
  await asClerk();
  expect(await sql("SELECT n FROM t")).toEqual([{ n: 1 }]);
});
