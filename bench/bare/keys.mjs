import { forEachLine, writeResult } from "./lines.mjs";

const counts = new Map();
await forEachLine((line) => {
  const { key } = JSON.parse(line);
  counts.set(key, (counts.get(key) ?? 0) + 1);
});
for (const [key, count] of counts) writeResult({ key, count });
