import { forEachLine, writeResult } from "./lines.mjs";

const totals = new Map();
await forEachLine((line) => {
  const { key, value } = JSON.parse(line);
  const total = (totals.get(key) ?? 0) + value;
  totals.set(key, total);
  writeResult({ key, total });
});
