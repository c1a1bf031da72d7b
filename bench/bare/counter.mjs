import { appendFileSync } from "node:fs";
import { forEachLine, outputPath } from "./lines.mjs";

const FLUSH_CHARS = 1 << 20;
const totals = new Map();
let text = "";

await forEachLine((line) => {
  const { key, value } = JSON.parse(line);
  const total = (totals.get(key) ?? 0) + value;
  totals.set(key, total);
  text += `${JSON.stringify({ key, total })}\n`;
  if (text.length < FLUSH_CHARS) return;
  appendFileSync(outputPath, text);
  text = "";
});
appendFileSync(outputPath, text);
