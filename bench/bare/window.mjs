import { forEachLine, writeResult } from "./lines.mjs";

const SIZE_MS = 10_000;
const windows = new Map();

await forEachLine((line) => {
  const { ts, key, value } = JSON.parse(line);
  const start = Math.floor(ts / SIZE_MS) * SIZE_MS;
  let totals = windows.get(start);
  if (!totals) {
    totals = new Map();
    windows.set(start, totals);
  }
  const total = totals.get(key);
  if (total) {
    total.count++;
    total.sum += value;
  } else totals.set(key, { count: 1, sum: value });
});

for (const [time, totals] of windows) {
  const start = new Date(time).toISOString();
  const end = new Date(time + SIZE_MS).toISOString();
  for (const [key, { count, sum }] of totals) writeResult({ key, start, end, count, sum_value: sum });
}
