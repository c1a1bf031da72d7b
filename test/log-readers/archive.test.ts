import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { archiveLog } from "../../src/connectors/archive/archiver.js";
import { folderStore } from "../../src/connectors/archive/folder-store.js";
import { archiveSource, backfill, fileSink, logSource } from "../../src/index.js";
import { fillThroughLineage, logRig, numbered, PATIENTLY, smallLog, valuesByKey } from "./rig.js";

async function archiveRig() {
  const rig = await logRig();
  const store = folderStore(rig.path("archive"));
  const archive = (log, { into = store, ...options } = {}) => {
    const usual = { rollBytes: 1 << 26, rollMs: 3_600_000, follow: false, signal: new AbortController().signal };
    return archiveLog({ address: rig.address, log }, into, { ...usual, warn() {}, ...options });
  };
  const files = () =>
    readdirSync(rig.path("archive"), { recursive: true })
      .filter((name) => name.endsWith(".ndjson"))
      .sort();
  return { ...rig, store, archive, files, archived: () => files().flatMap((name) => rig.lines(`archive/${name}`)) };
}

test("an archive reads back as its log does: keys, times, order and bad records", async () => {
  const { logs, address, path, archive, files, lines, copying } = await archiveRig();
  await logs.create("a", { shards: 2, producers: ["p"] });
  const odd = ['{\n"a":1}', ' {"value":12345678901234567890} ', "{", "", Buffer.of(0xff)];
  await logs.append(
    "a",
    odd.map((data) => ({ key: 'é\n","value":', data, timestamp: 5 })),
  );
  await logs.append("a", numbered(0, 9000), { producer: "p", watermark: 8000 });
  await logs.split("a", 1);
  await logs.append("a", numbered(100, 200));
  await logs.merge("a", 4, 2);
  await logs.append("a", [{ key: "untimed", value: null }, ...numbered(8500, 8600)], { producer: "p", end: true });
  expect(await archive("a", { rollBytes: 1 })).toBe(9206);
  expect(files().map((name) => name.slice(0, 12))).toEqual([1, 2, 3, 4, 5].map((id) => `shard-00000${id}`));

  const options = { keyed: true, maxDelay: 100 };
  for (const [out, source] of [
    ["log", logSource(address, "a", options)],
    ["back", archiveSource(path("archive"), options)],
  ]) {
    const app = copying(source, out);
    app.stream.rejects.map(({ file: _, ...rest }) => rest).write("rejects", fileSink(path(`${out}-rejects`)));
    await app.run();
  }
  expect(lines("log")).toHaveLength(9203);
  expect(readFileSync(path("back"), "utf8")).toBe(readFileSync(path("log"), "utf8"));
  expect(lines("back-rejects")).toEqual(lines("log-rejects"));
});

test("a crash at any put leaves each record in one file", async () => {
  const { logs, path, store, archive, archived, lines, copying } = await archiveRig();
  await logs.create("a", { shards: 3 });
  let crashes = 0;
  for (let allowed = 0; allowed < 5; allowed++) {
    await logs.append("a", numbered(30 * allowed, 30 * allowed + 30));
    let puts = 0;
    const put = (name, content) => (puts++ === allowed ? Promise.reject(new Error("crash")) : store.put(name, content));
    await archive("a", { into: { ...store, put } }).catch(() => crashes++);
    if (allowed % 2 === 1) await archive("a");
  }
  expect(crashes).toBeGreaterThanOrEqual(3);
  expect(await archive("a")).toBe(0);
  expect(valuesByKey(archived())).toEqual(valuesByKey(numbered(0, 150)));
  await copying(archiveSource(path("archive"), { keyed: true, partitions: 2 }), "out").run();
  expect(valuesByKey(lines("out"))).toEqual(valuesByKey(numbered(0, 150)));
});

test("an archive whose first files were left by a crash does not start again from a later record", async () => {
  const { logs, store, archive, archived } = await archiveRig();
  const overtake = await smallLog(logs);
  await logs.append("small", numbered(0, 2));
  const put = async (name, content) => {
    await store.put(name, content);
    if (name.endsWith(".ndjson")) throw new Error("crash");
  };
  await expect(archive("small", { into: { ...store, put }, follow: true, rollMs: 1 })).rejects.toThrow("crash");
  await overtake();
  await expect(archive("small")).rejects.toThrow("missed 5 records");
  expect(archived()).toHaveLength(2);
});

test("files roll by size and by age", async () => {
  const { logs, store, archive, files } = await archiveRig();
  await logs.create("a");
  for (let n = 0; n < 3; n++) await logs.append("a", [{ key: "k", value: "x".repeat(600_000) }]);
  await archive("a", { rollBytes: 1 << 20 });
  expect(files()).toEqual([1, 3].map((sequence) => `shard-000001/000000000000000${sequence}.ndjson`));

  const stopping = new AbortController();
  const following = archive("a", { follow: true, rollMs: 20, signal: stopping.signal });
  await logs.append("a", numbered(0, 2));
  await expect.poll(() => store.list("segments"), PATIENTLY).toHaveLength(3);
  stopping.abort();
  expect(await following).toBe(2);
});

test("an archive is the history of a backfill whose live side is the log", async () => {
  const { logs, address, path, archive, lines, copying } = await archiveRig();
  await fillThroughLineage(logs, "a");
  await archive("a");
  const sides = [archiveSource(path("archive"), { keyed: true }), logSource(address, "a", { keyed: true })];
  const { status, stages } = await copying(backfill(...sides, { cutover: 250 }), "out").run();
  expect(
    lines("out")
      .map(({ value }) => value)
      .sort((one, other) => one - other),
  ).toEqual(numbered(0, 400).map(({ value }) => value));
  expect([status, stages["in/history"].produced.main, stages.in.produced.main]).toEqual(["finished", 250, 150]);
  expect(() => backfill(sides[0], logSource(address, "a"), { cutover: 0 })).toThrow("only one side is `keyed`");
});

test("an archive that is missing, damaged or has grown is refused", async () => {
  const { logs, path, start, archive, files, copying } = await archiveRig();
  const read = async (state) => start(copying(archiveSource(path("archive")), `${state}.out`), state).done;
  await expect(read()).rejects.toThrow("holds no archive");
  await logs.create("a");
  for (let n = 0; n < 3; n++) {
    await logs.append("a", numbered(n, n + 1));
    await archive("a");
    if (n === 0) await read("state");
  }
  await expect(read("state")).rejects.toThrow("has grown since");
  for (const name of [files()[1], "segments/0000000000000001.json"]) {
    const file = path(`archive/${name}`);
    const text = readFileSync(file, "utf8");
    writeFileSync(file, text.replace('"sequence":2', '"sequence":3'));
    await expect(read()).rejects.toThrow(`${file} is not as it was written`);
    rmSync(file);
    await expect(read()).rejects.toThrow(`${file} is missing`);
    writeFileSync(file, text);
  }
});

test("the archiver leaves no gap, and mixes no two logs", async () => {
  const { logs, archive } = await archiveRig();
  const overtake = await smallLog(logs);
  await logs.append("small", numbered(0, 1));
  await archive("small");
  await overtake();
  await expect(archive("small")).rejects.toThrow(/missed 3 records \(2 to 4\).*new folder/);
  await logs.create("other");
  await expect(archive("other")).rejects.toThrow(/another log's.*new folder/);
});

test("an archive in a folder keeps its shard on the host that has it", () => {
  expect([archiveSource("archive/a").usesHost, archiveSource("s3://b/a").usesHost]).toEqual([true, false]);
});
