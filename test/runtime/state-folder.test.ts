import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { shardPath } from "../../src/runtime/folder/folder-layout.js";
import { openStateFolder } from "../../src/runtime/folder/state-folder.js";
import { checkedJson, parseCheckedJson } from "../../src/state/checked-json.js";
import { bytes, contentsOf, flipBit, open, put } from "../state/level/stores.js";
import { tempFolder } from "../support/temp-folder.js";

const input = { kind: "output", stage: "in", output: "main" };
const source = (name, settings = {}) => ({ kind: "source", name, source: { settings } });
const computation = (name, settings = {}) => ({ kind: "computation", name, settings, input, computation: {} });
const sink = (name, settings = {}) => ({ kind: "sink", name, input, sink: { settings } });
const STAGES = [source("in", { time: "ts" }), computation("sum", { window: "10s" }), sink("out", { format: "csv" })];
const [IN, SUM, OUT] = STAGES;

const [A, B] = ["main.0", "main.1"];

async function openJob(path, { name = "job", stages = STAGES, workers = 2, isolate = false } = {}) {
  const folder = await openStateFolder(path, { topology: { name, stages }, workers, isolate });
  onTestFinished(() => folder.close());
  return Object.assign(folder, { jobId: folder.manifest.jobId, shardPath: (name) => shardPath(folder.path, name) });
}

/** The path of a closed job with one commit. */
async function begunJob() {
  const path = join(tempFolder(), "deep", "state");
  const folder = await openJob(path);
  await folder.begin();
  const store = await open(folder.shardPath(A));
  await store.commit([put("k", "v")]);
  await store.close();
  await folder.close();
  return path;
}

async function expectRefused(path, code, message, job = {}) {
  const before = contentsOf(dirname(path));
  await expect(openJob(path, job)).rejects.toMatchObject({ code, message: expect.stringMatching(message) });
  expect(contentsOf(dirname(path))).toEqual(before);
}

const manifestOf = (path) => parseCheckedJson(readFileSync(join(path, "millrace.json"), "utf8"));
const edit = (path, change) =>
  writeFileSync(join(path, "millrace.json"), checkedJson({ ...manifestOf(path), ...change }));

describe("a state folder", () => {
  it("resumes its job, whatever the order of stages", async () => {
    const path = await begunJob();
    const folder = await openJob(path, { stages: STAGES.toReversed() });
    expect(folder).toMatchObject({ isNew: false, jobId: manifestOf(path).jobId });
    expect((await open(folder.shardPath(A))).get(bytes("k"))).toEqual(bytes("v"));
    expect(manifestOf(path).stages[1]).toEqual({
      name: "sum",
      kind: "computation",
      settings: { window: "10s" },
      inputs: [{ from: "in" }],
      place: [A, B],
      version: 1,
      keyVersion: "none",
      handlers: "local",
    });
  });

  it("is made again, with any settings, until its job has begun, and keeps files that are not its own", async () => {
    const path = tempFolder();
    const first = await openJob(path);
    await first.close();
    for (const name of ["notes.txt", "shards/main.0/notes.txt"]) writeFileSync(join(path, name), "mine");
    const second = await openJob(path, { name: "other", stages: [IN], workers: 1 });
    expect(second.isNew).toBe(true);
    expect(second.jobId).not.toBe(first.jobId);
    expect(readdirSync(join(path, "shards"))).toEqual([A, `${A}.witness`]);
    expect(Object.keys(contentsOf(path))).toEqual(expect.arrayContaining(["notes.txt", "shards/main.0/notes.txt"]));
  });

  it.each([source, computation, sink])("takes a new stage, and holds to it once begun", async (stage) => {
    const path = await begunJob();
    const stages = [...STAGES, stage("late")];
    await (await openJob(path, { stages })).close();
    await (await openJob(path)).close();
    const folder = await openJob(path, { stages });
    await folder.begin();
    await folder.close();
    await expectRefused(path, "USE_OTHER_STATE", /"late" is gone/);
  });

  it("is temporary without a path", async () => {
    const folder = await openJob(undefined);
    await (await open(folder.shardPath(B))).close();
    await folder.close();
    expect(existsSync(dirname(dirname(folder.shardPath(B))))).toBe(false);
  });

  it.each([
    ["the root of a fresh volume", { "lost+found/x": "" }],
    ["a half-made lock", { "millrace.lock/MANIFEST-000001": "\x01\x02" }],
    ["a damaged lock", { "millrace.lock/CURRENT": "MANIFEST-000009\n" }],
    ["a half-written manifest", { "millrace.lock/LOCK": "", "millrace.json.draft": '{"form' }],
  ])("starts in %s", async (_, files) => {
    expect((await openJob(tempFolder(files))).isNew).toBe(true);
  });

  it("starts over stores that were half made", async () => {
    const path = tempFolder();
    await (await openJob(path)).close();
    for (const name of [`${A}.witness`, `${A}/CURRENT`, B]) rmSync(join(path, "shards", name), { recursive: true });
    const store = await open((await openJob(path)).shardPath(A));
    expect(store.get(bytes("k"))).toBeUndefined();
  });
});

describe("a state folder is refused, and left untouched,", () => {
  it("while another run has it, begun or not", async () => {
    for (const path of [await begunJob(), join(tempFolder(), "state")]) {
      await openJob(path);
      await expectRefused(path, "STOP_OTHER_RUN", /another run/);
    }
  });

  it("when it is someone else's, or a file", async () => {
    const root = tempFolder({ "photos/cat.jpg": "x", "config/millrace.json": "{}", "db/shards/1": "x", file: "x" });
    await expectRefused(join(root, "photos"), "USE_OTHER_STATE", /not a Millrace state folder.*cat\.jpg/);
    await expectRefused(join(root, "config"), "USE_OTHER_STATE", /not a Millrace state folder/);
    await expectRefused(join(root, "db"), "USE_OTHER_STATE", /not a Millrace state folder/);
    await expectRefused(join(root, "file"), "USE_OTHER_STATE", /it is a file/);
    await expect(openJob(join(root, "file", "state"))).rejects.toMatchObject({ code: "USE_OTHER_STATE" });
    expect(readdirSync(join(root, "photos"))).toEqual(["cat.jpg"]);
  });

  it("when a newer version wrote it", async () => {
    const path = join(tempFolder({ "state/millrace.json": checkedJson({ formatVersion: 2 }) }), "state");
    await expectRefused(path, "UPGRADE_MILLRACE", /version 2/);
  });

  it.each([
    [/millrace\.json is missing/, (path) => rmSync(join(path, "millrace.json"))],
    [/millrace\.json is garbled/, (path) => writeFileSync(join(path, "millrace.json"), '{"formatVersion":1,')],
    [/millrace\.json is garbled/, (path) => flipBit(join(path, "millrace.json"), 40)],
    [/millrace\.json is garbled/, (path) => edit(path, { stages: [null] })],
    [/millrace\.json is garbled/, (path) => edit(path, { begun: false, shards: ["../.."] })],
    [
      /millrace\.json is garbled/,
      (path) => edit(path, { sharding: { version: 1, nodes: [{ name: "main", firstCount: 2, shards: [] }] } }),
    ],
    [/shards.main\.1 is missing/, (path) => rmSync(join(path, "shards", B), { recursive: true })],
    [/holds commits/, (path) => edit(path, { begun: false, shards: [B, A] })],
    [
      /millrace\.json is missing/,
      (path) => {
        for (const name of ["millrace.json", "millrace.lock"]) rmSync(join(path, name), { recursive: true });
      },
    ],
  ])("when it is damaged: %s", async (finding, harm) => {
    const path = await begunJob();
    harm(path);
    await expectRefused(path, "RESTORE_STATE", finding);
  });

  it.each([
    [
      /window of "sum" was "10s" and is now "20s".*new state folder/s,
      { stages: [IN, computation("sum", { window: "20s" }), OUT] },
    ],
    [
      /time of "in" was "ts" and is now not set; zone of "in" was not set/,
      { stages: [source("in", { zone: "UTC" }), SUM, OUT] },
    ],
    [/format of "out" was "csv"/, { stages: [IN, SUM, sink("out", { format: "ndjson" })] }],
    [/the computation "sum" is gone/, { stages: [IN, OUT] }],
    [/"sum" was a computation and is now a sink/, { stages: [IN, sink("sum"), OUT] }],
    [/pipeline "job", not "other"/, { name: "other" }],
    [/--isolate/, { isolate: true }],
  ])("for another job: %s", async (problem, job) => {
    const path = await begunJob();
    await expectRefused(path, "USE_OTHER_STATE", problem, job);
    expect((await openJob(path)).isNew).toBe(false);
  });
});
