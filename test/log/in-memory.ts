import { setImmediate as settle } from "node:timers/promises";
import { millrace } from "../../src/generated/log.js";
import { Logs } from "../../src/log/logs.js";
import { RecordWriter, scanRecords } from "../../src/log/record-format.js";
import { ManualClock } from "../../src/testing/manual-clock.js";
import { MemoryStore } from "../../src/testing/memory-store.js";
import { Random } from "../simulation/random.js";

export const START_MS = 1_700_000_000_000;
export const LOG = { log: "events", logId: "" };
export const NEW_LOG = { ...LOG, shards: 1, retentionMs: 0, retentionBytes: 0, producers: [], requestId: "" };

class Crash extends Error {}

/** A server without gRPC, on a disk that may crash in any commit or compaction. A commit then lands whole, or not. */
export class Machine {
  rows = new MemoryStore();
  clock = new ManualClock(START_MS);
  crashChance = 0;
  counts = { commits: 0, landed: 0, lost: 0 };
  /** Called while a commit is in flight. */
  onCommit = () => {};
  isDown = false;

  constructor(seed = 0) {
    this.random = new Random(seed);
    this.clock.random = () => this.random.fraction();
    this.restart();
  }

  restart() {
    void this.logs?.stop();
    let inFlight = [];
    let mayCompact = false;
    const store = {
      get: (key) => {
        if (inFlight.some((change) => change.key.equals(key))) throw new Error("read a row that is being committed");
        return this.rows.get(key);
      },
      commit: async (changes) => {
        if (inFlight.length > 0) throw new Error("began a commit during another");
        inFlight = changes;
        this.counts.commits++;
        await Promise.resolve();
        this.onCommit();
        const crashes = this.random.chance(this.crashChance);
        const lands = !crashes || this.random.chance(0.5);
        if (lands) await this.rows.commit(changes);
        if (crashes) {
          this.counts[lands ? "landed" : "lost"]++;
          throw new Crash();
        }
        inFlight = [];
        mayCompact = true;
      },
      compact: async () => {
        if (!mayCompact) throw new Error("compacted twice with no commit between");
        mayCompact = false;
        if (this.random.chance(this.crashChance / 4)) throw new Crash();
      },
    };
    this.isDown = false;
    this.logs = new Logs(store, this.clock);
    this.logs.loop.failure.then((error) => {
      this.isDown = true;
      if (!(error instanceof Crash)) this.fault = error;
    });
  }

  /** Submits the operations together, and after each crash those that have no answer. */
  async run(operations) {
    const answers = [];
    do {
      if (this.isDown) this.restart();
      const outcomes = await Promise.allSettled(operations.slice(answers.length).map((submit) => submit(this.logs)));
      await settle();
      if (this.fault) throw this.fault;
      for (const { status, value, reason } of outcomes) {
        if (status === "fulfilled") answers.push(value);
        else if (reason.status === "UNAVAILABLE") break;
        else throw reason;
      }
    } while (this.isDown || answers.length < operations.length);
    return answers;
  }

  /** Moves the clock by a second or more, and lets a whole sweep happen. */
  async advance(ms) {
    this.clock.advance(ms);
    await this.run([]);
  }

  append(request, chain) {
    return this.logs.append(appendOf(request), chain);
  }

  read(shard, start, records = 10_000, address = LOG) {
    const page = this.logs.read(address, shard, start, { records, sizeBytes: 1 << 20 });
    return { ...page, records: page.batches.flatMap(recordsIn) };
  }
}

export function appendOf({ records = [], ...fields }) {
  const writer = new RecordWriter();
  for (const [index, { key = "", data = "", timestamp, due }] of records.entries()) {
    writer.add(index, key, data, timestamp, due);
  }
  const unnumbered = { producer: "", sequence: 0, firstAttempt: false, end: false };
  return { ...LOG, ...unnumbered, ...fields, records: scanRecords(writer.take(), 0) };
}

function recordsIn({ shard, sequence, appendTimeMs: appendTime, watermark, records }) {
  return millrace.v1.LogBatch.decode(records).records.map(({ key, data, timestampMs, dueMs }, index) => {
    const timestamp = Number(timestampMs ?? appendTime);
    const times = { timestamp, due: Math.max(timestamp, Number(dueMs ?? timestamp)), appendTime, watermark };
    return { shard, sequence: sequence + index, key, data: Buffer.from(data).toString(), ...times };
  });
}
