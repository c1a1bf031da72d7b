import { spawn } from "node:child_process";
import { once } from "node:events";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { Level } from "level";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { syncFolder } from "../../../src/state/level/durable-files.js";
import { createLevelStore, openLevelStore } from "../../../src/state/level/level-store.js";
import { PROJECT_ROOT } from "../../support/command.js";
import {
  bytes,
  canLimitFileSize,
  fileOf,
  flipBit,
  newStore,
  noise,
  open,
  put,
  storeInLog,
  withFileSizeLimit,
} from "./stores.js";

vi.mock("../../../src/state/level/durable-files.js", { spy: true });

/** Opens the folder with plain LevelDB in another process, which holds it until the test ends. */
async function otherProcessOpens(folder: string): Promise<string> {
  const script = `new (require("level").Level)(process.argv[1]).open().then(
    () => { console.log("opened"); process.stdin.resume(); }, (error) => console.log(error.cause.code))`;
  const child = spawn(process.execPath, ["-e", script, folder], { cwd: PROJECT_ROOT });
  onTestFinished(() => void child.kill("SIGKILL"));
  return String(await once(child.stdout, "data")).trim();
}

describe("the LevelDB store", () => {
  it("behaves as a map, across restarts", async () => {
    const key = fc.uint8Array({ minLength: 1, maxLength: 2, max: 2 });
    const size = fc.oneof(fc.nat(8), fc.integer({ min: 245, max: 260 }), fc.nat(100_000));
    const change = fc.record({
      key,
      value: fc.option(
        size.map((n) => noise(n, n)),
        { nil: undefined },
      ),
    });
    const steps = fc.array(fc.record({ changes: fc.array(change), restart: fc.boolean() }));
    const property = fc.asyncProperty(steps, async (script) => {
      let { folder, store } = await newStore();
      const model = new Map();
      for (const { changes, restart } of script) {
        await store.commit(changes);
        for (const row of changes) model.set(row.key.join(), row);
        if (restart) store = await store.close().then(() => open(folder));
        for (const { key, value } of model.values()) {
          expect((store.get(key) as Buffer | undefined)?.toString("hex")).toBe(value?.toString("hex"));
        }
      }
      await store.close();
    });
    await fc.assert(property, { seed: 1, numRuns: 20 });
  });

  it("makes each commit one synced batch", async () => {
    const probe = new Level(join((await newStore()).folder, "probe"));
    await probe.open();
    const write = vi.spyOn(Object.getPrototypeOf(probe.batch()), "_write");
    onTestFinished(() => write.mockRestore());
    await probe.close();
    await (await newStore()).store.commit([put("a", "1"), put("b", "2")]);
    expect(write.mock.calls).toEqual([[{ sync: true }]]);
  });

  it("lets the commit in flight end before it closes, and allows no second one", async () => {
    const { folder, store } = await newStore();
    const first = store.commit([put("a", "1")]);
    await expect(store.commit([put("b", "2")])).rejects.toMatchObject({ code: "REPORT_BUG" });
    await Promise.all([store.close(), first]);
    expect((await open(folder)).get(bytes("a"))).toEqual(bytes("1"));
  });

  it("keeps its own rows from the engine, and nothing of a refused commit", async () => {
    const { folder, store } = await newStore();
    const own = { key: Uint8Array.of(0xff, 1), value: undefined };
    await expect(store.commit([put("a", "1"), own])).rejects.toMatchObject({ code: "REPORT_BUG" });
    await store.close();
    expect((await open(folder)).get(bytes("a"))).toBeUndefined();
  });

  it("lists the keys of a range in order, without deleted ones or its own", async () => {
    const { store } = await newStore();
    await store.commit(["d", "b", "a", "c", "é"].map((key) => put(key, "")));
    await store.commit([{ key: bytes("b"), value: undefined }]);
    const list = async (from, to, limit) =>
      (await store.keys(from, to, limit)).map((key) => Buffer.from(key).toString());
    expect(await list(bytes("a"), bytes("d"), 9)).toEqual(["a", "c"]);
    expect(await list(bytes("b"), bytes("z"), 1)).toEqual(["c"]);
    expect(await list(bytes("d"), Uint8Array.of(0xff, 0xff), 9)).toEqual(["d", "é"]);
  });

  it("is never created over another", async () => {
    await expect(createLevelStore(await storeInLog(1))).rejects.toMatchObject({ code: "REPORT_BUG" });
  });
});

describe("LevelDB's traps", () => {
  it("a non-ASCII key never reads another key's value", async () => {
    const { store } = await newStore();
    const keys = ["a", ...Array.from({ length: 60 }, (_, n) => "日".repeat(n + 1))];
    await store.commit(keys.map((key) => put(key, key)));
    expect(keys.map((key) => String(store.get(bytes(key))))).toEqual(keys);
  });

  it.runIf(canLimitFileSize)(
    "after a failed write nothing is acknowledged, and after a reopen nothing is lost",
    async () => {
      const { folder, store } = await newStore();
      await store.commit([put("before", "1")]);
      const full = { code: "FREE_DISK", message: expect.stringMatching(/too large.*free some disk space/i) };
      await withFileSizeLimit(50_000, () =>
        expect(store.commit([put("failed", noise(0, 100_000))])).rejects.toMatchObject(full),
      );
      await expect(store.commit([put("refused", "2")])).rejects.toMatchObject(full);
      await store.close();
      const reopened = await open(folder);
      await reopened.commit([put("after", "3")]);
      await reopened.close();
      const last = await open(folder);
      const values = ["before", "failed", "refused", "after"].map((key) => last.get(bytes(key))?.toString());
      expect(values).toEqual(["1", undefined, undefined, "3"]);
    },
  );

  it.runIf(canLimitFileSize)("a disk that is still full at the restart is not taken for damage", async () => {
    const folder = await storeInLog(3, 50_000);
    await withFileSizeLimit(20_000, () => expect(openLevelStore(folder)).rejects.toMatchObject({ code: "FREE_DISK" }));
    expect((await open(folder)).get(bytes("row 2"))).toEqual(noise(2, 50_000));
  });

  it("deleted rows slow no restart, read or commit, since none of them seeks", async () => {
    const seek = vi.spyOn(Level.prototype as never, "_iterator");
    onTestFinished(() => seek.mockRestore());
    const { folder, store } = await newStore();
    const queue = Array.from({ length: 30_000 }, (_, n) => put(`queue ${n}`, "x"));
    await store.commit([...queue, put("tail", "kept")]);
    await store.commit(queue.map(({ key }) => ({ key, value: undefined })));
    await store.close();
    const reopened = await open(folder);
    expect([reopened.get(bytes("queue 7")), reopened.get(bytes("tail"))]).toEqual([undefined, bytes("kept")]);
    expect(seek).not.toHaveBeenCalled();
  });

  it("a commit that starts a new log waits for the folder to be synced", async () => {
    const { folder, store } = await newStore();
    const value = noise(0, 1_000_000);
    const turns = [];
    for (let n = 0; n < 24; n++) {
      const log = fileOf(folder, /\.log$/);
      vi.mocked(syncFolder).mockClear();
      await store.commit([put(`row ${n}`, value)]);
      turns.push({ newLog: fileOf(folder, /\.log$/) !== log, synced: vi.mocked(syncFolder).mock.calls.length > 0 });
    }
    expect(turns.filter(({ newLog }) => newLog)).not.toEqual([]);
    expect(turns.filter(({ newLog, synced }) => newLog !== synced)).toEqual([]);
  });

  it("a second open in one process is refused, under any name, and does not drop the lock", async () => {
    const { folder } = await newStore();
    symlinkSync(folder, `${folder}-alias`);
    for (const path of [folder, `${folder}-alias`]) {
      await expect(openLevelStore(path)).rejects.toMatchObject({ code: "STOP_OTHER_RUN" });
    }
    expect(await otherProcessOpens(folder)).toBe("LEVEL_LOCKED");
  });

  it("a store that another process holds is locked, even when it looks damaged", async () => {
    const folder = await storeInLog(20);
    expect(await otherProcessOpens(folder)).toBe("opened");
    await expect(openLevelStore(folder)).rejects.toMatchObject({ code: "STOP_OTHER_RUN" });
    flipBit(fileOf(folder, /\.ldb$/), 100);
    await expect(openLevelStore(folder)).rejects.toMatchObject({ code: "STOP_OTHER_RUN" });
  });
});
