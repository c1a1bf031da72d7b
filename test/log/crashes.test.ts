import { deepStrictEqual as same } from "node:assert";
import { expect, test } from "vitest";
import { appendOf, LOG, Machine, NEW_LOG, START_MS } from "./in-memory.js";
import { ModelLog } from "./model.js";

const SEEDS = Number(process.env.LOG_SEEDS ?? 25);
const ROUNDS = 14;
const PRODUCERS = ["a", "b", "c"];

/** Appends, watermarks, ends, splits and merges in random groups, with a crash in about every fourth commit. */
class Run {
  appends = [];
  requests = 0;

  constructor(seed, seen) {
    this.seen = seen;
    this.machine = new Machine(seed);
    this.random = this.machine.random;
    this.retentionMs = this.random.pick([4000, 10_000, 1e6]);
  }

  async play() {
    const { machine, random, retentionMs } = this;
    const [shards, producers] = [random.between(1, 4), PRODUCERS.slice(0, random.between(0, 3))];
    this.model = new ModelLog(shards, producers);
    machine.crashChance = 0.25;
    await machine.run([(logs) => logs.create({ ...NEW_LOG, shards, producers, retentionMs, requestId: "create" })]);
    machine.onCommit = () => this.checkNothingIsShownEarly();
    for (let round = 0; round < ROUNDS; round++) {
      await this.playRound(round);
      await machine.advance(random.between(1000, 3000));
      await this.check();
    }
    machine.onCommit = () => {};
    await machine.run([
      (logs) => logs.delete(LOG).catch((error) => error.status === "NOT_FOUND" || Promise.reject(error)),
    ]);
    await machine.advance(1000);
    same([...machine.rows.rows.keys()], ["\xfd"]);
    this.seen.landed += machine.counts.landed;
    this.seen.lost += machine.counts.lost;
  }

  async playRound(round) {
    const { machine, model, random } = this;
    if (random.chance(0.1)) {
      const name = random.pick(PRODUCERS);
      model.release(name);
      await machine.run([(logs) => logs.setProducers(LOG, { declare: [], release: [name], forget: [] })]);
    }
    const steps = Array.from({ length: random.between(1, 8) }, () =>
      random.chance(0.15) ? this.reshard() : random.chance(0.15) ? this.retry() : this.append(round),
    ).filter(Boolean);
    const answers = await machine.run(steps.map(({ submit }) => submit));
    for (const [index, { places }] of steps.entries()) {
      if (places) same({ shards: answers[index].shards, sequences: answers[index].sequences }, places);
    }
  }

  append(round) {
    const { model, random } = this;
    const producer = random.pick(PRODUCERS);
    if (model.producer(producer).ended || model.watermark === Number.POSITIVE_INFINITY) return undefined;
    const now = this.machine.clock.now();
    const time = (chance) => (random.chance(chance) ? now - random.between(0, 6000) : undefined);
    const sequence = model.producer(producer).next;
    const records = Array.from({ length: random.between(0, 6) }, (_, index) => ({
      key: `k${random.between(0, 11)}é`,
      data: `${producer}${sequence + index}`.padEnd(random.pick([0, 0, 108, 200])),
      timestamp: time(0.8),
      due: time(0.2),
    }));
    const request = { producer, sequence, records, watermark: time(0.5), end: round > 9 && random.chance(0.3) };
    const places = model.append(request, now);
    this.appends.push({ request, places, now });
    return { submit: (logs) => logs.append(appendOf(request)), places };
  }

  /** Any part of an earlier append, which may be in this very commit. */
  retry() {
    if (this.appends.length === 0) return undefined;
    const { request, places, now } = this.random.pick(this.appends);
    const skip = this.random.between(0, request.records.length);
    const again = {
      producer: request.producer,
      sequence: request.sequence + skip,
      records: request.records.slice(skip),
    };
    const part = (numbers) => numbers.slice(skip).map((number) => (this.isRetained(now) ? number : 0));
    this.seen.retries += again.records.length;
    const expected = { shards: part(places.shards), sequences: part(places.sequences) };
    return { submit: (logs) => logs.append(appendOf(again)), places: expected };
  }

  reshard() {
    const { model, random } = this;
    const index = random.between(0, model.open.length - 1);
    const [shard, next] = model.open.slice(index);
    const requestId = String(++this.requests);
    if (next && random.chance(0.5)) {
      model.merge(shard, next);
      this.seen.merges++;
      return { submit: (logs) => logs.merge(LOG, [next.id, shard.id], requestId) };
    }
    if (shard.endSlot - shard.firstSlot === 1) return undefined;
    const at = random.between(shard.firstSlot + 1, shard.endSlot - 1);
    model.split(shard, at);
    return { submit: (logs) => logs.split(LOG, shard.id, at, requestId) };
  }

  isRetained(appendTime) {
    return this.machine.clock.now() - appendTime < this.retentionMs;
  }

  /** While a commit is in flight, a reader sees just what a server that started on the disk now would show. */
  checkNothingIsShownEarly() {
    if (!this.random.chance(0.15)) return;
    const other = Object.assign(new Machine(), { rows: this.machine.rows.clone() });
    other.restart();
    const synced = other.read(0, "oldest");
    void other.logs.stop();
    same(this.machine.read(0, "oldest"), synced);
  }

  async check() {
    const { machine, model, random } = this;
    const retained = model.records.filter(({ appendTime }) => this.isRetained(appendTime));
    const [{ settings }] = await machine.run([(logs) => logs.describe(LOG)]);
    const lineage = ({ id, firstSlot, endSlot, parents, children }) => [id, firstSlot, endSlot, parents, children];
    same(settings.shards.map(lineage), model.shards.map(lineage));

    const whole = this.drain(0, "oldest");
    const byKey = (records) => records.toSorted((one, other) => one.key.localeCompare(other.key));
    same(byKey(whole.records), byKey(retained));
    same(whole.last.watermark, model.watermark);
    if (model.watermark === Number.POSITIVE_INFINITY) this.seen.ends++;

    const shard = random.pick(model.shards);
    const records = retained.filter((record) => record.shard === shard.id);
    const { records: read, last } = this.drain(shard.id, "oldest");
    same(read, records);
    same([last.children, last.watermark], [shard.children, shard.watermark ?? model.watermark]);
    same(last.ended, shard.children.length > 0 || model.watermark === Number.POSITIVE_INFINITY);

    const count = random.between(0, shard.count);
    const dropped = shard.count - records.length;
    if (count >= dropped) same(this.drain(shard.id, { count }).records, records.slice(count - dropped));
    else {
      expect(() => machine.read(shard.id, { count })).toThrow(`has missed ${dropped - count} record`);
      this.seen.overtaken++;
    }
    const timeMs = random.between(START_MS, machine.clock.now());
    const since = model.records.filter((record) => record.shard === shard.id && record.appendTime >= timeMs);
    if (this.isRetained(timeMs)) same(this.drain(shard.id, { timeMs }).records, since);
    else if (since.length > records.length) expect(() => machine.read(shard.id, { timeMs })).toThrow("has missed what");
  }

  /** Reads in pages of random sizes. No watermark goes back, or passes a record that is still to come. */
  drain(shard, start) {
    const records = [];
    let promised = Number.NEGATIVE_INFINITY;
    for (let from = start; ; ) {
      const page = this.machine.read(shard, from, this.random.between(1, 30));
      for (const { watermark, due = watermark } of [...page.records, page]) {
        same(promised <= watermark && watermark <= due, true);
        promised = watermark;
      }
      records.push(...page.records);
      if (page.caughtUp) return { records, last: page };
      from = page.cursor;
    }
  }
}

test("under crashes, every answer and every reading is the model's, and a deleted log leaves no row", async () => {
  const seen = { landed: 0, lost: 0, retries: 0, merges: 0, overtaken: 0, ends: 0 };
  for (let seed = 1; seed <= SEEDS; seed++) {
    await new Run(seed, seen).play().catch((error) => {
      error.message = `seed ${seed}: ${error.message}`;
      throw error;
    });
  }
  expect(Object.keys(seen).filter((event) => seen[event] === 0)).toEqual([]);
});
