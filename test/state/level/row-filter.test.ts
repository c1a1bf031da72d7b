import { Level } from "level";
import { expect, onTestFinished, test, vi } from "vitest";
import { MISSES_PER_REVIEW } from "../../../src/state/level/row-filter.js";
import { bytes, newStore, open, put } from "./stores.js";

const names = (prefix, count) => Array.from({ length: count }, (_, n) => `${prefix} ${n}`);
const putAll = (store, keys) => store.commit(keys.map((key) => put(key, key)));
const lost = (store, keys) => keys.filter((key) => String(store.get(bytes(key))) !== key);

/** Counts the reads that reach LevelDB, with no record of each, which a spy would keep. */
function countReads() {
  const counter = { reads: 0 };
  const { getSync } = Level.prototype;
  Level.prototype.getSync = function (...args) {
    counter.reads++;
    return getSync.apply(this, args);
  };
  onTestFinished(() => delete Level.prototype.getSync);
  return (store, keys) => {
    counter.reads = 0;
    expect(keys.filter((key) => store.get(bytes(key)))).toEqual([]);
    return counter.reads;
  };
}

test("after many vain reads, absent rows cost none, and no row is missed before, during or after the survey", async () => {
  const readsFor = countReads();
  const { folder, store: first } = await newStore();
  const kept = names("earlier run", 30_000);
  await putAll(first, kept);
  await first.close();
  const store = await open(folder);
  const absent = names("absent", MISSES_PER_REVIEW);
  expect(readsFor(store, absent)).toBe(absent.length);

  // These sort before, among and after the others, and come while the survey reads its pages.
  for (let round = 0; readsFor(store, absent.slice(0, 10)) > 0; round++) {
    const added = ["a", "earlier run 2", "z"].map((prefix) => `${prefix} in round ${round}`);
    await putAll(store, added);
    kept.push(...added);
    expect(lost(store, kept.slice(-100))).toEqual([]);
  }
  await store.commit([{ key: bytes(kept.pop()), value: undefined }]);
  kept.push(...names("later", 1000));
  await putAll(store, kept.slice(-1000));
  expect(lost(store, kept)).toEqual([]);
  expect(readsFor(store, absent)).toBe(0);
});

test("rows that have been deleted bring on another survey, which forgets them", async () => {
  const readsFor = countReads();
  const { store } = await newStore();
  const gone = names("gone", MISSES_PER_REVIEW);
  const surveyAfter = async (keys) => {
    expect(readsFor(store, keys)).toBe(keys.length);
    await putAll(store, ["kept"]);
    await expect.poll(() => readsFor(store, keys.slice(0, 10))).toBe(0);
  };
  await surveyAfter(gone);
  await putAll(store, gone);
  await store.commit(gone.map((key) => ({ key: bytes(key), value: undefined })));
  await surveyAfter(gone);
  expect(lost(store, ["kept"])).toEqual([]);
});

test("a survey that fails rules nothing out", async () => {
  const { store } = await newStore();
  await putAll(store, ["kept"]);
  const close = vi.fn();
  const keys = vi
    .spyOn(Level.prototype, "keys")
    .mockReturnValue({ nextv: () => Promise.reject(new Error("bad")), close });
  onTestFinished(() => keys.mockRestore());
  for (const key of names("absent", MISSES_PER_REVIEW)) store.get(bytes(key));
  await putAll(store, ["later"]);
  expect(close).toHaveBeenCalled();
  expect(lost(store, ["kept", "later"])).toEqual([]);
});
