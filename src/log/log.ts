import { millrace } from "../generated/log.js";
import { isTime } from "../model/record.js";
import type { RowChange, Store } from "../state/store.js";
import { ENDED, NOT_STARTED } from "../watermark/progress.js";
import type { Arena } from "./arena.js";
import { Groups } from "./groups/groups.js";
import { type Resharding, Routing, reshard } from "./lineage.js";
import { OpenBlock, type Places } from "./open-block.js";
import { type Producer, type ProducerChanges, Producers } from "./producers.js";
import { LogRefusal, quoted, requireName } from "./refusal.js";
import { type NumberedAppend, recall, remember } from "./retries.js";
import type { LogView } from "./rows.js";
import {
  type Head,
  headKey,
  partKey,
  RECEIPTS,
  type Receipt,
  readRow,
  type Settings,
  settingsKey,
  whole,
} from "./rows.js";

const { StoredLog, StoredLogHead, StoredReceipts } = millrace.stored.v1;

/** A block that is this large takes no further append. Retention drops whole blocks, and a read fetches whole rows. */
const FULL_BLOCK_BYTES = 256 << 10;

/** `producer` is `""` and `sequence` 0 where the request has none. */
export interface Append extends NumberedAppend {
  readonly watermark: number | undefined;
  readonly end: boolean;
}

export interface AppendAnswer extends Places {
  readonly logId: string;
  readonly duplicates: number;
  readonly nextSequence: number;
}

/** One log as the commit loop has it, ahead of the disk. A method that refuses has changed nothing that can be seen. */
export class Log {
  readonly number: number;
  readonly producers: Producers;
  readonly groups: Groups;
  readonly #store: Store;
  readonly #arena: Arena;
  #settings: Settings;
  #flushedSettings: Settings | undefined;
  /** Its `tip` is the block before the open one. */
  #head: Head;
  #routing: Routing;
  #open: OpenBlock | undefined;
  /** Of the blocks that have been opened since the last flush. */
  readonly #receipts = new Map<number, readonly Receipt[]>();
  readonly #changes: RowChange[] = [];

  static load(store: Store, arena: Arena, number: number): Log {
    const settings = whole(StoredLog.decode(readRow(store, settingsKey(number)))) as Settings;
    const head = whole(StoredLogHead.decode(readRow(store, headKey(number)))) as Head;
    const log = new Log(store, arena, { number, settings, head });
    log.#flushedSettings = settings;
    return log;
  }

  static create(store: Store, arena: Arena, number: number, settings: Settings): Log {
    const totals = { records: 0, sizeBytes: 0, shards: [], counts: [], totals: [] };
    const none = { number: 0, appendTimeMs: settings.createTimeMs, watermark: NOT_STARTED, ...totals };
    const swept = { erasedBlock: 0, reclaimedBlock: 0, reclaimedBytes: 0 };
    const head = { base: none, tip: none, watermark: NOT_STARTED, producerRows: 0, ...swept };
    return new Log(store, arena, { number, settings, head });
  }

  private constructor(store: Store, arena: Arena, { number, settings, head }: LogView) {
    this.number = number;
    this.producers = new Producers(store, number, head.producerRows);
    this.groups = new Groups(store, number);
    this.#store = store;
    this.#arena = arena;
    this.#settings = settings;
    this.#head = head;
    this.#routing = new Routing(settings.shards);
  }

  get settings(): Settings {
    return this.#settings;
  }

  /** All that has been done so far. It ends the open block. */
  view(): LogView {
    this.#seal();
    return { number: this.number, settings: this.#settings, head: this.#head };
  }

  append(append: Append, nowMs: number): AppendAnswer {
    requireAppend(append);
    const { producer: name, sequence, records, watermark, end } = append;
    const known = this.producers.get(name);
    const before: Places =
      sequence === 0 ? { shards: [], sequences: [] } : recall(append, known, (block) => this.#receiptsIn(block));
    const duplicates = before.shards.length;
    const hasNew = duplicates < records.slots.length;
    if (hasNew) this.#requireNotEnded(known);
    const isNews = (hasNew && sequence > 0) || watermark !== undefined || end;
    const producer = isNews ? this.producers.enrol(name, nowMs) : known;

    let places = before;
    if (hasNew) {
      const block = this.#block(nowMs);
      const added = block.add(records, duplicates, producer?.watermark ?? NOT_STARTED);
      if (sequence > 0) remember(append, producer!, block, added);
      places = { shards: before.shards.concat(added.shards), sequences: before.sequences.concat(added.sequences) };
    }
    if (isNews) this.#hearFrom(producer!, append, nowMs);
    const nextSequence = name === "" ? 0 : (producer?.nextSequence ?? 1);
    return { logId: this.#settings.id, ...places, duplicates, nextSequence };
  }

  setProducers(changes: ProducerChanges, nowMs: number): void {
    if (changes.declare.length > 0) this.#requireNotEnded(undefined);
    this.producers.apply(changes, nowMs);
    this.#reviewWatermark();
  }

  /** `plan` is not asked if the request has been carried out before. */
  reshard(requestId: string, plan: (settings: Settings) => Resharding): void {
    const { settings, head } = this.view();
    if (requestId !== "" && settings.shards.some((shard) => shard.requestId === requestId)) return;
    this.#settings = { ...settings, shards: reshard(settings.shards, plan(settings), head, requestId) };
    this.#routing = new Routing(this.#settings.shards);
  }

  /** Drops every record. The rows stay until they are swept. */
  delete(): void {
    this.sweep({ base: this.view().head.tip });
    this.#settings = { ...this.#settings, deleted: true };
  }

  /** Notes how far retention has come. */
  sweep(progress: Partial<Pick<Head, "base" | "erasedBlock" | "reclaimedBlock" | "reclaimedBytes">>): void {
    this.#head = { ...this.#head, ...progress };
  }

  /** Adds all that has changed since the last flush. */
  flush(changes: RowChange[]): LogView {
    this.#head = { ...this.#head, producerRows: this.producers.rows };
    const view = this.view();
    for (const change of this.#changes.splice(0)) changes.push(change);
    this.#receipts.clear();
    this.producers.flush(changes);
    this.groups.flush(changes);
    changes.push({ key: headKey(this.number), value: StoredLogHead.encode(view.head).finish() });
    if (view.settings !== this.#flushedSettings) {
      const stored = { ...view.settings, shards: [...view.settings.shards] };
      changes.push({ key: settingsKey(this.number), value: StoredLog.encode(stored).finish() });
      this.#flushedSettings = view.settings;
    }
    return view;
  }

  #hearFrom(producer: Producer, { watermark, end }: Append, nowMs: number): void {
    producer.seenTimeMs = nowMs;
    if (watermark !== undefined && !producer.ended) {
      producer.watermark = Math.max(producer.watermark, watermark);
      producer.holds = true;
    }
    producer.ended ||= end;
    this.producers.changed(producer);
    if (watermark !== undefined || end) this.#reviewWatermark();
  }

  /** Any producer may append to any shard, so the open shards have one watermark, and it needs no row in each. */
  #reviewWatermark(): void {
    const watermark = this.producers.watermark();
    if (watermark > this.#head.watermark) this.#head = { ...this.#head, watermark };
  }

  #block(nowMs: number): OpenBlock {
    const { watermark } = this.#head;
    if (this.#open?.watermark === watermark && this.#open.sizeBytes < FULL_BLOCK_BYTES) return this.#open;
    this.#seal();
    this.#open = new OpenBlock(this.#head.tip, this.#routing, watermark, nowMs);
    this.#receipts.set(this.#open.number, this.#open.receipts);
    return this.#open;
  }

  #seal(): void {
    if (this.#open) this.#head = { ...this.#head, tip: this.#open.seal(this.number, this.#changes, this.#arena) };
    this.#open = undefined;
  }

  #receiptsIn(block: number): readonly Receipt[] {
    if (block <= this.#head.base.number) return [];
    const key = partKey(this.number, block, RECEIPTS);
    return this.#receipts.get(block) ?? (StoredReceipts.decode(readRow(this.#store, key)).receipts as Receipt[]);
  }

  #requireNotEnded(producer: Producer | undefined): void {
    if (this.#head.watermark === ENDED) {
      const problem = `the log ${quoted(this.#settings.name)} has ended, since its declared producers have`;
      throw new LogRefusal("FAILED_PRECONDITION", `${problem}; append to a new log`);
    }
    if (producer?.ended) {
      const problem = `the producer ${quoted(producer.name)} has declared its end`;
      throw new LogRefusal("FAILED_PRECONDITION", `${problem}; append under another name`);
    }
  }
}

function requireAppend({ producer, sequence, watermark, end }: Append): void {
  if (producer !== "") requireName(producer, "producer");
  else if (sequence !== 0 || watermark !== undefined || end) {
    throw new LogRefusal("INVALID_ARGUMENT", "a sequence number, a watermark or an end needs a producer's name");
  }
  if (watermark !== undefined && !isTime(watermark)) {
    throw new LogRefusal("INVALID_ARGUMENT", `the watermark, ${watermark}, is not a time in milliseconds`);
  }
}
