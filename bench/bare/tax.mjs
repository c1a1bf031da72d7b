import { forEachLine, writeResult } from "./lines.mjs";

await forEachLine((line) => {
  const { key, value } = JSON.parse(line);
  writeResult({ word: key, value });
  writeResult({ word: `value-${value}`, value });
});
