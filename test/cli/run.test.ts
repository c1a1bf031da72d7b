import { describe, expect, test } from "vitest";
import { jsonLinesOf, linesOf, millrace, startMillrace } from "../support/command.js";
import { tempFolder } from "../support/temp-folder.js";
import { eventsAt, STACK_FRAME, text } from "./notation.js";

const NAMES = "{ computation, count, fileSink, fileSource, pipeline, tumbling }";
const IMPORT = `import ${NAMES} from "millrace";`;
const READ = `const app = pipeline("p"); const rows = app.read("rows", fileSource("a.ndjson", { time: "ts", maxDelay: "0s" }));`;
const COUNT = `rows.aggregate("total", { count: count() }).write("out", fileSink("-"));`;
const EXPORT = "export default app;";

function run(files, args = Object.keys(files)[0]) {
  return millrace(`run ${args}`, { cwd: tempFolder({ ...files, "a.ndjson": eventsAt(1, 20, 2) }) });
}

describe("a pipeline loads with no node_modules near it", () => {
  const typed = text(
    IMPORT,
    'import { size } from "./size.js";',
    READ,
    "enum Unused { A }",
    "const n: number = size;",
    COUNT,
    EXPORT,
  );
  const sibling = { "size.ts": "export const size: number = 1;" };
  const required = text(`const ${NAMES} = require("millrace");`, READ, COUNT, "module.exports = app;");

  test.each([
    ["TypeScript in no project", { "p.ts": typed, ...sibling }],
    ["TypeScript in an ESM project", { "p.ts": typed, ...sibling, "package.json": '{"type":"module"}' }],
    ["TypeScript in a CommonJS project", { "p.ts": typed, ...sibling, "package.json": '{"type":"commonjs"}' }],
    ["an ES module with top-level await", { "p.mjs": text(IMPORT, "await 0;", READ, COUNT, EXPORT) }],
    ["CommonJS", { "p.cjs": required }],
    [
      "a subpath",
      { "p.ts": text(IMPORT, 'import { testSink } from "millrace/testing";', "testSink();", READ, COUNT, EXPORT) },
    ],
    ["one that leaves a timer running", { "p.ts": text(IMPORT, "setInterval(() => {}, 1000);", READ, COUNT, EXPORT) }],
  ])("%s", async (_, files) => {
    const { status, stdout, stderr } = await run(files);
    expect(status, stderr).toBe(0);
    expect(jsonLinesOf(stdout)).toEqual([{ count: 3 }]);
  });
});

describe("a pipeline that does not load is status 2, with its place and no stack", () => {
  test.each([
    ["a missing file", {}, /p\.ts: no such file/],
    ["a syntax error", { "p.ts": text(IMPORT, "const = 1;") }, /p\.ts:2:\d+: syntax error/],
    ["no default export", { "p.ts": text(IMPORT, READ, COUNT) }, /export default app/],
    ["another default export", { "p.ts": "export default 3;" }, /export default app/],
    ["a missing import", { "p.ts": 'import "./absent.js";' }, /p\.ts.*absent\.js/],
    ["a throw", { "p.ts": text("type T = 1;", "", 'throw new Error("no config");') }, /p\.ts:3:\d+: no config/],
    ["a bad option", { "p.ts": text(IMPORT, 'tumbling("soon");') }, /p\.ts:2:\d+: .*"soon"/],
  ])("%s", async (_, files, message) => {
    const { status, stderr } = await run(files, "p.ts");
    expect(stderr).toMatch(message);
    expect(stderr).not.toMatch(STACK_FRAME);
    expect(status).toBe(2);
  });

  test("a data file is sent to the other command", async () => {
    expect(await run({}, "a.ndjson")).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("millrace aggregate"),
    });
  });
});

test("a throwing handler shows stage, key, record and the user's frames alone", async () => {
  const { status, stderr } = await run({
    "p.ts": text(
      IMPORT,
      'function price(): number { throw new RangeError("no tariff"); }',
      READ,
      'rows.keyBy(() => "ada").process("bill", computation({ processRecord() { price(); } })).write("out", fileSink("-"));',
      EXPORT,
    ),
  });
  expect(status).toBe(1);
  for (const part of ["bill", "ada", "2026-01-01T00:00:01", "no tariff"]) expect(stderr).toContain(part);
  expect(linesOf(stderr).filter((line) => STACK_FRAME.test(line))).toEqual([
    expect.stringMatching(/price .*p\.ts:2:/),
    expect.stringMatching(/processRecord .*p\.ts:4:/),
  ]);
});

test("the summary has a line per stage, with late records and dropped timers", async () => {
  const { stderr } = await run({
    "p.ts": text(
      IMPORT,
      READ,
      'rows.window(tumbling("10s")).aggregate("windows", { count: count() }).write("out", fileSink("-"));',
      `rows.keyBy(() => "k").process("tick", computation({
        processRecord: (ctx) => ctx.setTimer("t", Date.UTC(2026, 0, 2)),
        processTimer: (ctx, timer) => ctx.setTimer("t", timer.time + 1000),
      }));`,
      EXPORT,
    ),
  });
  expect(linesOf(stderr)).toEqual([
    "rows     3 read",
    "windows  3 in, 2 out, 1 late",
    "out      2 written",
    "tick     3 in, 0 out, 1 timer dropped at the end of the input",
  ]);
});

test("--state makes a second run a no-op", async () => {
  const cwd = tempFolder({ "p.ts": text(IMPORT, READ, COUNT, EXPORT), "a.ndjson": eventsAt(1) });
  expect(await millrace("run p.ts --state s", { cwd })).toMatchObject({
    status: 0,
    stdout: '{"count":1}\n',
    stderr: text("rows   1 read", "total  1 in, 1 out", "out    1 written"),
  });
  expect(await millrace("run p.ts --state s", { cwd })).toMatchObject({ status: 0, stdout: "" });
});

test("a second signal ends a run that does not stop", async () => {
  const stuck = text(
    "const run = () => new Promise(() => { setInterval(() => {}, 1000); console.log('running'); });",
    "export default { topology: () => ({ stages: [] }), run };",
  );
  const { child, printed, outcome } = startMillrace("run p.ts", { cwd: tempFolder({ "p.ts": stuck }) });
  await expect.poll(() => printed.stdout, { timeout: 30_000 }).toBe("running\n");
  await expect.poll(() => child.kill("SIGINT"), { timeout: 30_000 }).toBe(false);
  expect((await outcome).status).toBe(130);
});
