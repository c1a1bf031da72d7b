import { execFileSync } from "node:child_process";
import { appendFileSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { jsonLinesOf, millrace, startMillrace } from "../../support/command.js";
import { tempFolder } from "../../support/temp-folder.js";
import { withPostgres } from "./rig.js";

const PASSWORD = "Zq7-hunter2-Xw";
const database = withPostgres({ password: PASSWORD, settings: { fsync: "off" } });
const env = { PGPASSWORD: PASSWORD, MILLRACE_DEBUG: "1" };
const ndjson = (rows) => rows.map((row) => `${JSON.stringify(row)}\n`).join("");

test("through kill -9 and a crash of the server, each record counts once, and the password is nowhere", async () => {
  const { url, sql, server } = await database();
  const cwd = tempFolder({ "in.ndjson": "" });
  const keys = ["ada", "bob", "", "nul\0"];
  const append = (minute) => {
    const rows = Array.from({ length: 400 }, (_, n) => ({
      ts: Date.UTC(2025, 0, 1, 0, minute) + n,
      k: keys[n % 4],
      amount: 0.1,
    }));
    appendFileSync(join(cwd, "in.ndjson"), ndjson(rows));
  };
  const windows = "--time ts --key k --window 1m --allowed-lateness 1h --max-delay 0s --count --sum amount";
  const command = `aggregate in.ndjson ${windows} --state state --rejects rejects.ndjson --out ${url}?table=Minutes`;
  const counted = async () => Number((await sql('SELECT sum(count) FROM "Minutes"').catch(() => []))[0]?.sum);
  const patiently = { timeout: 30_000 };

  const first = startMillrace(`${command} --follow --workers 2`, { cwd, env });
  for (const minute of [0, 1]) append(minute);
  await expect.poll(counted, patiently).toBe(300);
  const listing = execFileSync("ps", ["-ww", "-eo", "pid,ppid,args"], { encoding: "utf8" });
  const family = listing
    .split("\n")
    .filter((line) => line.trim().split(/ +/).slice(0, 2).includes(`${first.child.pid}`));
  expect(family).toHaveLength(3);
  await server.crash();
  for (const minute of [2, 0]) append(minute);
  await expect.poll(() => first.printed.stderr, patiently).toContain("It keeps trying");
  for (const line of family) process.kill(Number.parseInt(line, 10), "SIGKILL");
  await first.outcome;

  await server.start();
  append(3);
  const second = await millrace(`${command} --keep-open --workers 1`, { cwd, env });
  expect(second.status, second.stderr).toBe(0);
  const rows = await sql(
    'SELECT key, extract(minute FROM start)::int AS minute, count::int, sum_amount::float8 FROM "Minutes" ORDER BY 2, 1',
  );
  const expected = (minute, count) =>
    ["ada", "bob", null].map((key) => ({ key, minute, count, sum_amount: count / 10 }));
  expect(rows).toEqual([...expected(0, 200), ...expected(1, 100), ...expected(2, 100)]);
  const rejects = jsonLinesOf(readFileSync(join(cwd, "rejects.ndjson"), "utf8")).map(({ text }) => text);
  expect(rejects.length).toBeGreaterThanOrEqual(4);
  expect(new Set(rejects).size).toBe(rejects.length);
  expect(rejects.map((text) => JSON.parse(text).key)).toEqual(rejects.map(() => "nul\0"));
  expect(second.stderr).toContain(`${rejects.length} results refused there`);

  const files = readdirSync(cwd, { recursive: true }).filter((name) => statSync(join(cwd, name)).isFile());
  const stored = files.map((name) => readFileSync(join(cwd, name), "latin1")).join();
  expect(stored).toContain("Minutes");
  expect([stored, family, first.printed.stderr, first.printed.stdout, second.stderr].join()).not.toContain(PASSWORD);
});

test("runs without state replace their rows, with no key or a key of several fields", async () => {
  const { url, sql } = await database();
  const run = async (flags, rows) => {
    const outcome = await millrace(`aggregate - --sum n ${flags}`, { env, stdin: rows });
    expect(outcome.status, outcome.stderr).toBe(0);
  };
  await run(`--out ${url}?table=total`, "n\n1\n");
  await run(`--out ${url}?table=total`, "n\n9007199254740993\n0.01\n");
  expect(await sql("SELECT * FROM total")).toEqual([{ key: null, sum_n: "9007199254740993.01" }]);
  await run(`--key a,b --out ${url}?application_name=x&table=pairs`, "a,b,n\nx,,1\nx,,2\n");
  expect(await sql("SELECT * FROM pairs")).toEqual([{ key: ["x", null], sum_n: "3" }]);
});

test("a wrong password stops the run, and is not repeated", async () => {
  const { url } = await database();
  const wrong = { ...env, PGPASSWORD: "not-the-one" };
  const { status, stderr } = await millrace(`aggregate - --out ${url}?table=t`, { env: wrong, stdin: "n\n1\n" });
  expect([status, stderr]).toEqual([1, expect.stringMatching(/password authentication failed.*PGPASSWORD/)]);
  expect(stderr).not.toContain(wrong.PGPASSWORD);
});
