import { readdirSync, readFileSync } from "node:fs";
import { expect, it } from "vitest";
import { bytes, newStore, noise, open, put } from "./stores.js";

it.runIf(process.platform === "linux")("a growing store maps no more of its tables into memory", async () => {
  const { folder, store } = await newStore();
  const keys = Array.from({ length: 200 }, (_, n) => `row ${1000 + n}`);
  const value = noise(0, 1_000_000);
  const mappedTables = () => readFileSync("/proc/self/maps", "utf8").split(folder).length - 1;
  for (const key of keys) await store.commit([put(key, value)]);
  expect(keys.filter((key) => value.equals(store.get(bytes(key))!))).toEqual(keys);
  expect(readdirSync(folder).filter((name) => name.endsWith(".ldb")).length).toBeGreaterThan(20);
  expect(mappedTables()).toBeLessThan(8);

  await store.close();
  const reopened = await open(folder);
  expect(keys.filter((key) => value.equals(reopened.get(bytes(key))!))).toEqual(keys);
  expect(mappedTables()).toBeLessThan(8);
});
