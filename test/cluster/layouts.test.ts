import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { fileSink, fileSource, pipeline } from "../../src/index.js";
import { ndjson } from "../faults/events.js";
import { COMMAND_PATH, linesOf, millrace } from "../support/command.js";
import { tempFolder } from "../support/temp-folder.js";
import { counterPipeline, counts, ONE_OF_EACH, sortedLines } from "./jobs.js";

describe("same input, same answer", () => {
  it.each([
    ["windows with ids", "--window 10s --id id --count --sum value --quantile value:0.9", ["--workers 3", "--isolate"]],
    ["revised sessions", "--session 2s --allowed-lateness 5s --mean value", ["--workers 2 --isolate"]],
  ])("%s give the same lines and summary in every layout", async (_, job, layouts) => {
    const inputs = { "in/a.ndjson": ndjson(8000, 1), "in/b.ndjson": ndjson(8000, 2) };
    const run = async (layout: string) => {
      const cwd = tempFolder(inputs);
      const outputs = "--out out --late late --rejects rejects";
      const { status, stderr } = await millrace(
        `aggregate in --time ts --key key --max-delay 2s ${job} ${outputs} ${layout}`,
        { cwd },
      );
      return { status, stderr, files: ["out", "late", "rejects"].map((name) => sortedLines(cwd, name)) };
    };
    const alone = await run("");
    expect(alone.status, alone.stderr).toBe(0);
    for (const lines of alone.files) expect(lines.length).toBeGreaterThan(10);
    for (const layout of layouts) expect(await run(layout), layout).toEqual(alone);
  });

  it("a stage that names a node gets a process of its own, with no flag", async () => {
    const text = counterPipeline({ node: '"heavy"', onRecord: 'fs.writeFileSync("title", process.title)' });
    const cwd = tempFolder({ "p.mjs": text, "in.ndjson": ONE_OF_EACH.repeat(3) });
    const { status, stderr } = await millrace("run p.mjs", { cwd });
    expect(status, stderr).toBe(0);
    expect(sortedLines(cwd)).toEqual(counts(3));
    expect(sortedLines(cwd, "title")).toEqual(["millrace worker heavy.0"]);
  });

  it("workers read stdin and a shell's descriptors, and write to stdout", () => {
    const cwd = tempFolder({ "a.csv": "k\nx\ny\nx\n" });
    const script = 'cat a.csv | "$0" "$1" aggregate - <(cat a.csv) --key k --workers 2 2>/dev/null';
    const stdout = execFileSync("bash", ["-c", script, process.execPath, COMMAND_PATH], { cwd, encoding: "utf8" });
    expect(linesOf(stdout).sort()).toEqual(['{"key":"x","count":4}', '{"key":"y","count":2}']);
  });
});

describe("a layout that cannot work is refused", () => {
  it.each(["--workers 0", "--workers 65", "--workers 1.5", "--workers two"])("%s", async (flags) => {
    const { status, stderr } = await millrace(`aggregate a.csv ${flags}`);
    expect({ status, stderr }).toEqual({ status: 2, stderr: expect.stringContaining("whole number from 1 to 64") });
  });

  it("state that was made with another one, with the way out", async () => {
    const cwd = tempFolder({ "a.csv": "k\nx\n" });
    expect((await millrace("aggregate a.csv --key k --state state", { cwd })).status).toBe(0);
    const { status, stderr } = await millrace("aggregate a.csv --key k --state state --isolate", { cwd });
    expect(status).toBe(1);
    expect(stderr).toMatch(/laid out as the shards main\.0, but .* input\.0.*Use the same command, --isolate/);
  });

  it("state in which a stage was on another node, although the shards are the same", async () => {
    const cwd = tempFolder({ "in.ndjson": ONE_OF_EACH });
    const runWithSinkOn = (node: string) => {
      const app = pipeline("moved");
      const records = app.read("in", fileSource(join(cwd, "in.ndjson")));
      records.write("one", fileSink(join(cwd, "one")), { node: "writer" });
      records.write("two", fileSink(join(cwd, "two")), { node });
      return app.run({ state: join(cwd, "state") });
    };
    await runWithSinkOn("main");
    await expect(runWithSinkOn("writer")).rejects.toThrow('has "two" on main.0, but this run on writer.0');
  });

  it("a pipeline file that builds something else in a worker", async () => {
    const text = counterPipeline({ source: '{ records: process.send ? "b" : "a" }' });
    const cwd = tempFolder({ "p.mjs": text });
    const { status, stderr } = await millrace("run p.mjs --workers 1", { cwd });
    expect(status).toBe(2);
    expect(stderr).toContain('records of "in" is "a" in the running job and "b" now');
  });
});

describe("a worker's failure reads as it does in one process", () => {
  it.each([
    ["a bad record", "aggregate bad.ndjson --sum n", /^millrace: bad\.ndjson:2: /],
    ["a missing file", "aggregate missing.csv", /missing\.csv/],
    ["a handler that throws", "run p.mjs", /failed on key "k7".*: no sevens\n\s+at .*p\.mjs:8:/],
  ])("%s", async (_, command, message) => {
    const cwd = tempFolder({
      "bad.ndjson": '{"n":1}\n{"n":"x"}\n',
      "in.ndjson": ONE_OF_EACH,
      "p.mjs": counterPipeline({
        source: "{ time: () => 1e12 }",
        onRecord: 'if (key === "k7") throw new Error("no sevens")',
      }),
    });
    const alone = await millrace(command, { cwd });
    expect(alone.stderr).toMatch(message);
    expect(await millrace(`${command} --workers 1`, { cwd })).toEqual(alone);
  });
});
