// The bare loops are each workload with no engine and no durability: node WORKLOAD.mjs IN_DIR OUT_FILE
import { createReadStream, readdirSync } from "node:fs";

const inputFolder = process.argv[2];
export const outputPath = process.argv[3];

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
