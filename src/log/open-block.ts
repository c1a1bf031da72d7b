import { millrace } from "../generated/log.js";
import type { RowChange } from "../state/store.js";
import type { Arena } from "./arena.js";
import { type Routing, totalAt } from "./lineage.js";
import { type Records, withDue } from "./record-format.js";
import { type Block, blockKey, partKey, RECEIPTS, type Receipt } from "./rows.js";

const { StoredBlock, StoredReceipts } = millrace.stored.v1;

/** Where each record of an append is stored. */
export interface Places {
  readonly shards: number[];
  readonly sequences: number[];
}

/** Gathers appends into the block that follows `previous`: a row for each shard, however many records there are. */
export class OpenBlock {
  readonly number: number;
  readonly watermark: number;
  readonly receipts: Receipt[] = [];
  sizeBytes = 0;
  readonly #previous: Block;
  readonly #routing: Routing;
  readonly #appendTimeMs: number;
  /** These three are by index among the open shards. The pieces are views of the requests. */
  readonly #pieces: Uint8Array[][];
  readonly #counts: number[];
  readonly #totals: number[];

  constructor(previous: Block, routing: Routing, watermark: number, nowMs: number) {
    this.number = previous.number + 1;
    this.watermark = watermark;
    this.#previous = previous;
    this.#routing = routing;
    // Append times never go back, whatever the clock does, so that blocks can be searched by them.
    this.#appendTimeMs = Math.max(nowMs, previous.appendTimeMs);
    this.#pieces = routing.open.map(() => []);
    this.#counts = routing.open.map(() => 0);
    this.#totals = routing.open.map((shard) => totalAt(previous, shard));
  }

  /** Takes the records from index `first` on. None will be due before `producerWatermark`, or the block's. */
  add({ bytes, bounds, slots, timestamps, dues }: Records, first: number, producerWatermark: number): Places {
    const { open, indexes } = this.#routing;
    const earliestDue = Math.max(producerWatermark, this.watermark);
    const places: Places = { shards: [], sequences: [] };
    /** Neighbours that go to one shard unchanged are one piece. */
    let runStart = first;
    for (let record = first; record < slots.length; record++) {
      const index = indexes[slots[record]!]!;
      this.#counts[index]!++;
      places.shards.push(open[index]!.id);
      places.sequences.push(++this.#totals[index]!);
      const timestamp = Number.isNaN(timestamps[record]) ? this.#appendTimeMs : timestamps[record]!;
      if (Math.max(timestamp, dues[record]!) < earliestDue) {
        if (runStart < record) this.#keep(index, bytes.subarray(bounds[runStart], bounds[record]));
        this.#keep(index, withDue(bytes.subarray(bounds[record], bounds[record + 1]), earliestDue));
        runStart = record + 1;
      } else if (record + 1 === slots.length || indexes[slots[record + 1]!] !== index) {
        this.#keep(index, bytes.subarray(bounds[runStart], bounds[record + 1]));
        runStart = record + 1;
      }
    }
    return places;
  }

  /** Adds the block's rows to `changes`. */
  seal(log: number, changes: RowChange[], arena: Arena): Block {
    const block: Block = {
      number: this.number,
      appendTimeMs: this.#appendTimeMs,
      watermark: this.watermark,
      records: this.#counts.reduce((sum, count) => sum + count, this.#previous.records),
      sizeBytes: this.#previous.sizeBytes + this.sizeBytes,
      shards: this.#routing.open.map(({ id }) => id),
      counts: this.#counts,
      totals: this.#totals,
    };
    if (this.receipts.length > 0) {
      const value = StoredReceipts.encode({ receipts: this.receipts }).finish();
      changes.push({ key: partKey(log, this.number, RECEIPTS), value });
    }
    for (const [index, pieces] of this.#pieces.entries()) {
      if (pieces.length === 0) continue;
      changes.push({ key: partKey(log, this.number, block.shards[index]!), value: arena.join(pieces) });
    }
    changes.push({ key: blockKey(log, this.number), value: StoredBlock.encode(block).finish() });
    return block;
  }

  #keep(index: number, piece: Uint8Array): void {
    this.#pieces[index]!.push(piece);
    this.sizeBytes += piece.length;
  }
}
