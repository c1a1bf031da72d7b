import { appendFileSync, cpSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { computation, fileSink, fileSource, pipeline } from "millrace";
import { expect, test, vi } from "vitest";
import { readStoredJob } from "../../src/runtime/folder/folder-reader.js";
import { sortedLines } from "../cluster/jobs.js";
import { tempFolder } from "../support/temp-folder.js";
import { eventsOf } from "./jobs.js";

const hooks = vi.hoisted(() => ({ beforeRename: undefined }));
vi.mock("node:fs/promises", async (original) => {
  const real = await original();
  const rename = async (from, to) => {
    hooks.beforeRename?.(from);
    await real.rename(from, to);
  };
  return { ...real, rename };
});

const SECRET = "0f8fad5b-d9cb-469f-a165-70867728950e";
const counter = {
  processRecord(ctx) {
    ctx.state.set((ctx.state.get() ?? 0) + 1);
    ctx.produce(ctx.state.get());
  },
};
const timesTen = { ...counter, version: 2, migrate: (ctx, old) => ctx.state.set(old.value * 10) };

function run(cwd, build, options = {}) {
  const app = pipeline("job");
  build(
    app.read("in", fileSource(join(cwd, "in.ndjson"), { keepOpen: true })).keyBy(({ key }) => key),
    app,
  );
  return app.run({ state: join(cwd, "s"), onWarning() {}, ...options });
}

const counting = (cwd, handlers) => (byKey) =>
  byKey.process("count", computation(handlers), { node: "far" }).write("out", fileSink(join(cwd, "out.ndjson")));

/** Has counted "a" once, and has a second "a" to read. */
async function stoppedJob() {
  const cwd = tempFolder({ "in.ndjson": eventsOf(["a"]) });
  await run(cwd, counting(cwd, counter));
  appendFileSync(join(cwd, "in.ndjson"), eventsOf(["a"]));
  return cwd;
}

test("a crash at any step of putting an upgrade in place leaves the old state or the new", async () => {
  const cwd = await stoppedJob();
  const crashes = [];
  hooks.beforeRename = (from) => {
    if (!from.includes("upgrade")) return;
    crashes.push(tempFolder());
    cpSync(cwd, crashes.at(-1), { recursive: true });
  };
  await run(cwd, counting(cwd, timesTen)).finally(() => {
    hooks.beforeRename = undefined;
  });
  const versions = [];
  for (const crashed of [...crashes, cwd]) {
    versions.push((await readStoredJob(join(crashed, "s"))).manifest.stages[1].version);
    await run(crashed, counting(crashed, timesTen));
    expect(sortedLines(crashed)).toEqual(["1", "11"]);
    expect(readdirSync(join(crashed, "s"))).not.toContain("millrace.upgrade");
  }
  expect(versions).toEqual([1, 2, 2, 2, 2]);
});

test.each([
  ["throws", () => JSON.parse("{"), "FIX_HANDLER"],
  ["is stopped", (controller) => controller.abort(), "stopped"],
])("the old pipeline runs on after a migration that %s", async (_, interrupt, outcome) => {
  const cwd = await stoppedJob();
  const controller = new AbortController();
  const migrate = (ctx) => void [ctx.state.set(100), interrupt(controller)];
  const ending = run(cwd, counting(cwd, { ...timesTen, migrate }), { signal: controller.signal });
  expect(
    await ending.then(
      ({ status }) => status,
      ({ code }) => code,
    ),
  ).toBe(outcome);
  expect(readdirSync(join(cwd, "s"))).not.toContain("millrace.upgrade");
  await run(cwd, counting(cwd, counter));
  expect(sortedLines(cwd)).toEqual(["1", "2"]);
});

test("a deploy that fails before its new source has read anything can simply be taken back", async () => {
  const cwd = await stoppedJob();
  const mistaken = (byKey, app) =>
    counting(cwd, counter)(byKey.union(app.read("more", fileSource(join(cwd, "typo"))).keyBy(String)));
  await expect(run(cwd, mistaken)).rejects.toThrow("typo");
  await run(cwd, counting(cwd, counter));
  expect(sortedLines(cwd)).toEqual(["1", "2"]);
});

test("the state of a dropped stage is gone from the disk", async () => {
  const cwd = tempFolder({ "in.ndjson": eventsOf(["a", "b"]) });
  const holders = () =>
    readdirSync(join(cwd, "s"), { recursive: true })
      .filter((name) => /\.(ldb|log)$/.test(name))
      .filter((name) => readFileSync(join(cwd, "s", name)).includes(SECRET));
  await run(cwd, (byKey) => byKey.process("keeper", computation({ processRecord: (ctx) => ctx.state.set(SECRET) })));
  expect(holders()).not.toEqual([]);
  await run(cwd, (_, app) => app.drop("keeper"));
  expect(holders()).toEqual([]);
});
