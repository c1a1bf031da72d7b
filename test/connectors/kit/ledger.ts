import { setImmediate as tick } from "node:timers/promises";
import { transactionalSink } from "../../../src/index.js";

/** A store with transactions: some rows, and the id of the last batch. It refuses the text "refused". */
export class Ledger {
  rows = [];
  lastId = undefined;
  isDown = false;
  /** Every call of `commit`. */
  calls = [];

  reach = async () => {
    await tick();
    if (this.isDown) throw new Error("connection refused");
  };

  lastBatchId = async () => {
    await this.reach();
    return this.lastId;
  };

  commit = async (batchId, records, batch) => {
    this.calls.push({ batchId, records: structuredClone(records), time: batch.time });
    await this.reach();
    await Promise.all(records.map((record, index) => record?.text === "refused" && batch.refuse(index, "not allowed")));
    this.rows.push(...records.filter((_, index) => !batch.refused.has(index)));
    this.lastId = batchId;
  };

  sink(options = {}) {
    return transactionalSink({ lastBatchId: this.lastBatchId, commit: this.commit, ...options });
  }

  fixture(sink = () => this.sink()) {
    const [down, up] = [true, false].map((isDown) => () => (this.isDown = isDown));
    return { sink, read: () => this.rows, down, up, refusedText: "refused" };
  }
}
