import { SLOT_COUNT, slotOf } from "../../src/state/slots.js";

/** A log as the manual describes it: a list of records, with no blocks, commits or crashes. */
export class ModelLog {
  records = [];
  shards = [];
  producers = new Map();
  watermark = Number.NEGATIVE_INFINITY;

  constructor(shards, declared) {
    const bound = (index) => Math.floor((index * SLOT_COUNT) / shards);
    for (let index = 0; index < shards; index++) this.#open(bound(index), bound(index + 1), []);
    for (const name of declared) Object.assign(this.producer(name), { declared: true, holds: true });
  }

  get open() {
    return this.shards.filter(({ children }) => children.length === 0).sort((a, b) => a.firstSlot - b.firstSlot);
  }

  producer(name) {
    if (!this.producers.has(name)) this.producers.set(name, { next: 1, watermark: Number.NEGATIVE_INFINITY });
    return this.producers.get(name);
  }

  append({ producer: name, records, watermark, end }, appendTime) {
    const producer = this.producer(name);
    const stored = records.map(({ key, data, timestamp = appendTime, due = timestamp }) => {
      const shard = this.open.find(({ endSlot }) => slotOf(key) < endSlot);
      const times = { timestamp, due: Math.max(timestamp, due, producer.watermark, this.watermark), appendTime };
      return { shard: shard.id, sequence: ++shard.count, key, data, ...times, watermark: this.watermark };
    });
    this.records.push(...stored);
    producer.next += records.length;
    if (watermark !== undefined)
      Object.assign(producer, { holds: true, watermark: Math.max(watermark, producer.watermark) });
    producer.ended ||= end;
    this.#review();
    return { shards: stored.map(({ shard }) => shard), sequences: stored.map(({ sequence }) => sequence) };
  }

  release(name) {
    Object.assign(this.producer(name), { declared: false, holds: false });
    this.#review();
  }

  split(parent, at) {
    this.#close([parent], [this.#open(parent.firstSlot, at, [parent]), this.#open(at, parent.endSlot, [parent])]);
  }

  merge(low, high) {
    this.#close([low, high], [this.#open(low.firstSlot, high.endSlot, [low, high])]);
  }

  #open(firstSlot, endSlot, parents) {
    const lineage = { parents: parents.map(({ id }) => id), children: [] };
    return this.shards.push({ id: this.shards.length + 1, firstSlot, endSlot, ...lineage, count: 0 });
  }

  #close(parents, children) {
    for (const parent of parents) Object.assign(parent, { children, watermark: this.watermark });
  }

  #review() {
    const holders = [...this.producers.values()].filter(({ holds }) => holds);
    const live = holders.filter(({ ended }) => !ended);
    const watermarks = (producers) => producers.map(({ watermark }) => watermark);
    const last = holders.some(({ declared }) => declared) ? Number.POSITIVE_INFINITY : Math.max(...watermarks(holders));
    this.watermark = Math.max(this.watermark, live.length > 0 ? Math.min(...watermarks(live)) : last);
  }
}
