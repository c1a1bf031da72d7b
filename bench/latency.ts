import { closeSync, fdatasyncSync, mkdtempSync, openSync, rmSync, writeSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { type Client, connect } from "millrace/client";
import { startJob } from "./live-job.js";
import type { Probe } from "./pipelines/latency.js";

const RECORDS_PER_S = 5000;
const KEYS = 10_000;
/** The share of the records that is sent first and not measured, while code is compiled and connections open. */
const WARM_UP = 0.25;
const SYNC_SAMPLES = 500;
/** As in flink/FlinkPeer.java. */
const FLINK_CHECKPOINT_MS = 1000;

export const LATENCY = {
  about: `gRPC in, three nodes in three processes, gRPC out, at ${RECORDS_PER_S.toLocaleString("en-US")} records/s`,
  defaultRecords: 20 * RECORDS_PER_S,
};

export interface Percentiles {
  readonly p50Ms: number;
  readonly p99Ms: number;
  readonly maxMs: number;
}

export interface LatencyRound {
  readonly result: Percentiles;
  readonly syncedWrite: Percentiles;
}

/** Flink commits a result at its next checkpoint, so this is what it would give if all else took no time. */
export const FLINK_BOUND: Percentiles = {
  p50Ms: 0.5 * FLINK_CHECKPOINT_MS,
  p99Ms: 0.99 * FLINK_CHECKPOINT_MS,
  maxMs: FLINK_CHECKPOINT_MS,
};

/** Throws unless each record gives one result, with the right total. */
export async function measureLatency(records: number, scratch: string): Promise<LatencyRound> {
  const work = mkdtempSync(join(scratch, "work-"));
  const syncedWrite = percentiles(timeSyncedWrites(join(work, "synced")));
  const job = await startJob("latency", ["--state", join(work, "state"), "--isolate"]);
  const client = connect(job.address);
  try {
    const warmUp = Math.ceil(records * WARM_UP);
    const delaysMs = await timeRecords(client, warmUp + records);
    return { result: percentiles(delaysMs.subarray(warmUp)), syncedWrite };
  } finally {
    client.close();
    await job.stop();
    rmSync(work, { recursive: true });
  }
}

/** Open loop: a record is timed from when it was due to be sent, so a stall anywhere counts against every record. */
async function timeRecords(client: Client, count: number): Promise<Float64Array> {
  const delaysMs = new Float64Array(count);
  const sender = client.sender<Probe>();
  const startMs = performance.now();
  const dueMs = (index: number): number => startMs + (1000 * index) / RECORDS_PER_S;
  const send = async (): Promise<void> => {
    for (let index = 0; index < count; await sleep(1)) {
      const nowMs = performance.now();
      for (; index < count && dueMs(index) <= nowMs; index++)
        sender.add({ value: { index, key: `user-${index % KEYS}` } });
    }
    await sender.close();
  };
  const receive = async (): Promise<void> => {
    let received = 0;
    for await (const batch of client.subscribe<{ index: number; total: number }>().batches()) {
      const nowMs = performance.now();
      for (const { index, total } of batch.values) {
        if (delaysMs[index] !== 0 || total !== Math.floor(index / KEYS) + 1)
          throw new Error(`result ${index} is wrong`);
        delaysMs[index] = nowMs - dueMs(index);
      }
      received += batch.json.length;
      if (received === count) return;
    }
  };
  await Promise.all([send(), receive()]);
  return delaysMs;
}

function timeSyncedWrites(path: string): Float64Array {
  const file = openSync(path, "a");
  const block = Buffer.alloc(4096, 1);
  const timesMs = new Float64Array(SYNC_SAMPLES).map(() => {
    const startMs = performance.now();
    writeSync(file, block);
    fdatasyncSync(file);
    return performance.now() - startMs;
  });
  closeSync(file);
  return timesMs;
}

function percentiles(timesMs: Float64Array): Percentiles {
  const sorted = timesMs.toSorted();
  const at = (share: number): number => sorted[Math.ceil(share * sorted.length) - 1]!;
  return { p50Ms: at(0.5), p99Ms: at(0.99), maxMs: at(1) };
}
