import { createHash } from "node:crypto";
import { createReadStream, readdirSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import { createInterface } from "node:readline";

/** Boils the results in a folder down to a short text that is the same for all right answers. */
export type Answer = (folder: string) => Promise<string>;

/** The same lines in any order, once `respell` has rid them of differences that do not count. */
export function respelledLines(respell: (line: string) => string): Answer {
  return async (folder) => {
    const digest = new UnorderedDigest();
    await forEachResult(folder, (line) => digest.add(respell(line)));
    return `${digest.count} lines, digest ${digest}`;
  };
}

/** The same lines, byte for byte, in any order. */
export const allLines: Answer = respelledLines((line) => line);

/** Running totals depend on how the partitions interleave; their number and each key's last one do not. */
export const finalTotals: Answer = async (folder) => {
  const totals = new Map<string, number>();
  let lines = 0;
  await forEachResult(folder, (line) => {
    const { key, total } = JSON.parse(line) as { key: string; total: number };
    totals.set(key, Math.max(total, totals.get(key) ?? 0));
    lines++;
  });
  const digest = new UnorderedDigest();
  for (const [key, total] of totals) digest.add(`${key} ${total}`);
  return `${lines} lines for ${totals.size} keys, digest ${digest}`;
};

/** For a workload with no second implementation: throws unless the `count` columns add up to the input. */
export function everyRecordCounted(records: number): Answer {
  return async (folder) => {
    let counted = 0;
    await forEachResult(folder, (line) => {
      counted += (JSON.parse(line) as { count: number }).count;
    });
    if (counted !== records) throw new Error(`the results count ${counted} records of ${records}`);
    return "every record counted";
  };
}

class UnorderedDigest {
  count = 0;
  private sum = 0;

  add(text: string): void {
    this.count++;
    this.sum = (this.sum + createHash("sha1").update(text).digest().readUIntBE(0, 6)) % 2 ** 48;
  }

  toString(): string {
    return this.sum.toString(16).padStart(12, "0");
  }
}

export async function forEachResult(folder: string, visit: (line: string) => void): Promise<void> {
  for (const name of readdirSync(folder, { recursive: true, encoding: "utf8" })) {
    const path = join(folder, name);
    // Flink hides a file behind a dot until it is committed.
    if (basename(name).startsWith(".") || !statSync(path).isFile()) continue;
    for await (const line of createInterface({ input: createReadStream(path) })) visit(line);
  }
}
