// Appends 1 KB records in batches to a log server in another process, and writes the same bytes straight to LevelDB,
// synced. The contenders take turns, so that a busy machine slows them alike.
//
//   npm run bench:log -- [--megabytes 256] [--shards 4] [--rounds 3]
import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { Level } from "level";
import { connectLogs, type LogClient } from "millrace/client";

const COMMAND = fileURLToPath(new URL("../dist/cli/main.js", import.meta.url));
const RECORD_BYTES = 1000;
/** About what the client puts in one request. */
const BATCH_RECORDS = 512;
/** As a log server sets them. */
const LEVEL_TUNING = { maxFileSize: 4 << 20, writeBufferSize: 8 << 20 };

const { values: flags } = parseArgs({
  options: {
    megabytes: { type: "string", default: "256" },
    shards: { type: "string", default: "4" },
    rounds: { type: "string", default: "3" },
  },
});
const batches = Math.ceil((Number(flags.megabytes) * 1e6) / (RECORD_BYTES * BATCH_RECORDS));
const records = batches * BATCH_RECORDS;

/** Random, so that no contender gains from compression. Every batch has these bytes. */
const batchBytes = randomBytes(RECORD_BYTES * BATCH_RECORDS);
const payloads = Array.from({ length: BATCH_RECORDS }, (_, n) =>
  batchBytes.subarray(n * RECORD_BYTES, (n + 1) * RECORD_BYTES),
);
const keys = Array.from({ length: 10_000 }, (_, n) => `user-${n}`);

async function secondsOf(work: () => Promise<void>): Promise<number> {
  const startMs = performance.now();
  await work();
  return (performance.now() - startMs) / 1000;
}

/** One synced write for each batch, with keys that ascend: LevelDB's best case. */
async function writeRaw(folder: string, rowsOfBatch: readonly Buffer[]): Promise<number> {
  const database = new Level<Buffer, Buffer>(folder, {
    ...LEVEL_TUNING,
    keyEncoding: "buffer",
    valueEncoding: "buffer",
  });
  await database.open();
  const key = Buffer.alloc(6);
  let row = 0;
  const seconds = await secondsOf(async () => {
    for (let written = 0; written < batches; written++) {
      const batch = database.batch();
      for (const value of rowsOfBatch) {
        key.writeUIntBE(row++, 0, key.length);
        batch.put(key, value);
      }
      await batch.write({ sync: true });
    }
  });
  await database.close();
  return seconds;
}

async function append(logs: LogClient): Promise<void> {
  const writer = logs.writer("bench");
  for (let n = 0; n < records; n++) {
    const record = { key: keys[n % keys.length]!, data: payloads[n % BATCH_RECORDS]!, timestamp: n };
    if (!writer.add(record)) await writer.ready();
  }
  await writer.close();
}

async function readBack(logs: LogClient): Promise<void> {
  let read = 0;
  for await (const page of logs.subscribe("bench")) {
    for (const { data, timestamp } of page.records) {
      if (!data.equals(payloads[timestamp % BATCH_RECORDS]!)) throw new Error(`record ${timestamp} has changed`);
    }
    read += page.records.length;
    if (page.caughtUp) break;
  }
  if (read !== records) throw new Error(`${records} records were appended, and ${read} read`);
}

async function useLog(state: string): Promise<[appendSeconds: number, readSeconds: number]> {
  const server = spawn(process.execPath, [COMMAND, "log", "serve", "--state", state], { stdio: "ignore" });
  const exited = once(server, "exit");
  const logs = connectLogs(() => readFile(join(state, "address"), "utf8"));
  try {
    await logs.create("bench", { shards: Number(flags.shards) });
    return [await secondsOf(() => append(logs)), await secondsOf(() => readBack(logs))];
  } finally {
    logs.close();
    server.kill();
    await exited;
  }
}

async function inFolder<T>(use: (folder: string) => Promise<T>): Promise<T> {
  const folder = await mkdtemp(join(tmpdir(), "millrace-bench-"));
  return use(folder).finally(() => rm(folder, { recursive: true }));
}

const rounds: number[][] = [];
for (let round = 0; round < Number(flags.rounds); round++) {
  rounds.push([
    await inFolder((folder) => writeRaw(folder, payloads)),
    await inFolder((folder) => writeRaw(folder, [batchBytes])),
    ...(await inFolder(useLog)),
  ]);
}
const names = ["LevelDB, a row for each record", "LevelDB, a row for each batch", "log, append", "log, read"];
const rates = names.map((name, index) => {
  const sorted = rounds.map((seconds) => records / seconds[index]!).sort((one, other) => one - other);
  const median = sorted[sorted.length >> 1]!;
  const range = `${Math.round(sorted[0]!)} to ${Math.round(sorted.at(-1)!)}`;
  console.log(`${name.padEnd(32)}${String(Math.round(median)).padStart(8)} records/s (${range})`);
  return median;
});
const [byRecord, byBatch] = rates.slice(0, 2).map((raw) => (rates[2]! / raw).toFixed(2));
console.log(`Appends reach ${byRecord} of the first and ${byBatch} of the second.`);
