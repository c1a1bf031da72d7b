// The bare loops are each workload with no engine and no durability: node WORKLOAD.mjs IN_DIR OUT_FILE
import { appendFileSync, createReadStream, readdirSync } from "node:fs";

const inputFolder = process.argv[2];
const outputPath = process.argv[3];
const FLUSH_CHARS = 1 << 20;
let unwritten = "";

export function writeResult(result) {
  unwritten += `${JSON.stringify(result)}\n`;
  if (unwritten.length >= FLUSH_CHARS) flush();
}

function flush() {
  appendFileSync(outputPath, unwritten);
  unwritten = "";
}
process.on("exit", flush);

export async function forEachLine(add) {
  for (const name of readdirSync(inputFolder)) {
    let rest = "";
    for await (const chunk of createReadStream(`${inputFolder}/${name}`, {
      encoding: "utf8",
      highWaterMark: 1 << 18,
    })) {
      const lines = (rest + chunk).split("\n");
      rest = lines.pop();
      lines.forEach(add);
    }
  }
}
