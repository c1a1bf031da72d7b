import { expect, test } from "vitest";
import { jsonLinesOf, millrace, startMillrace } from "../support/command.js";
import { tempFolder } from "../support/temp-folder.js";
import { ndjson } from "./jobs.js";
import { numbers, relay, serve } from "./served.js";

const run = (job, words, options) => millrace(`${words} --state ${job.state}`, options);
const patiently = (read) => expect.poll(read, { timeout: 30_000 });

test("send takes files as they are written, and tail prints them back", async () => {
  const job = await serve(relay());
  const cwd = tempFolder({ a: '\ufeff{"n":12345678901234567890}\r\n\r\n{"n":"é"}', b: "[1]\n" });
  const sent = await run(job, "send a - b", { cwd, stdin: '"piped"\n' });
  expect([sent.status, sent.stderr]).toEqual([0, "4 records committed.\n"]);
  const first = await run(job, "tail --limit 1");
  expect(first.stdout).toBe('{"n":12345678901234567890}\n');
  const rest = jsonLinesOf((await run(job, `tail out --limit 3 --cursors ${/--from \S+/.exec(first.stderr)}`)).stdout);
  expect(rest.map(({ value }) => value)).toEqual([{ n: "é" }, "piped", [1]]);
  expect(await job.results(2, rest[0].cursor)).toEqual(rest.slice(1));
});

test.each(["--id user.id", "--producer p"])(
  "with %s, a rerun after a bad line counts each record once",
  async (flag) => {
    const job = await serve(relay());
    const rows = numbers(3).map((id) => ({ user: { id } }));
    const cwd = tempFolder({ bad: `${ndjson(rows.slice(0, 2))}{oops\n${ndjson([rows[2]])}`, good: ndjson(rows) });
    const failed = await run(job, `send bad ${flag}`, { cwd });
    expect(failed.status).toBe(1);
    expect(failed.stderr).toMatch(/^millrace: bad:3: not valid JSON.*\n {2}2 records committed before that\. The same/);
    expect((await run(job, `send good ${flag}`, { cwd })).stderr).toBe("3 records committed (1 new, 2 duplicate).\n");
    expect(await job.values(3)).toEqual(rows);
  },
);

test("a record that the job refuses is named by file and line, even while stdin stays open", async () => {
  const job = await serve(relay({ time: "ts" }));
  const cwd = tempFolder({ a: ndjson(numbers(5000).map(() => ({ ts: 0 }))) });
  const { child, outcome } = startMillrace(`send a - --state ${job.state}`, { cwd });
  child.stdin.write('{"ts":0}\n\n{"ts":"soon"}\n');
  const { status, stderr } = await outcome;
  expect([status, stderr]).toEqual([1, expect.stringMatching(/^millrace: stdin:3: "soon" is not a time/)]);
});

test("send and tail follow a job to its new port", async () => {
  const job = await serve(relay());
  const [send, tail] = ["send", "tail"].map((name) => startMillrace(`${name} --state ${job.state} --retry-for 1m`));
  send.child.stdin.write("1\n");
  await patiently(() => tail.printed.stdout).toBe("1\n");
  await job.restart();
  send.child.stdin.end("2\n");
  expect((await send.outcome).status).toBe(0);
  await patiently(() => tail.printed.stdout).toBe("1\n2\n");
  tail.child.kill("SIGINT");
  expect(await tail.outcome).toMatchObject({ status: 0, stderr: expect.stringMatching(/--from \w+-2\n$/) });
});

test("mistakes are explained, and send nothing", async () => {
  const job = await serve(relay());
  const cwd = tempFolder({ a: '{"n":1}\n' });
  const mistakes = [
    ["send a missing", 1, /missing: no such file/],
    ["send a --id id", 1, /a:1: the record has no field "id"; it has "n"/],
    ["send a --source x", 2, /no gRPC source is named "x"; the job has in/],
    ["send a --watermark soon", 2, /--watermark: "soon" is not a time/],
    ["tail --from latest", 2, /--from: "latest" is not oldest, newest or a cursor/],
  ];
  for (const [words, status, message] of mistakes) {
    expect(await run(job, words, { cwd }), words).toMatchObject({ status, stderr: expect.stringMatching(message) });
  }
  await job.client.send([{ value: "first" }]);
  expect(await job.values(1)).toEqual(["first"]);
});
