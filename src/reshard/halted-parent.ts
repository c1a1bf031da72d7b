import { type Head, type OutboxHead, readHead } from "../engine/head.js";
import type { ShardRange } from "../engine/sharding.js";
import { decodeValue } from "../state/codec/decoder.js";
import { readSegment } from "../state/journal.js";
import { cellKey, HEAD_KEY, journalKey, NO_SLOT, outboxKey, RESTORATION_KEY } from "../state/row-keys.js";
import { lostRow, type Row } from "../state/store.js";
import { keyAfter } from "./local-parent.js";
import type { ParentShard } from "./site.js";

/** So many batches are asked for at once: several MiB if they are full. */
const BATCHES_AT_ONCE = 16;

/** The latest value of each cell that is in a journal, by table and id. `undefined` is a deletion. */
export type JournaledCells = Map<string, Map<string, unknown>>;

/** A parent as its last commit left it. */
export class HaltedParent {
  readonly range: ShardRange;
  readonly head: Head;
  readonly restoration: Uint8Array | undefined;
  readonly #shard: ParentShard;

  private constructor(range: ShardRange, shard: ParentShard, [head, restoration]: (Uint8Array | undefined)[]) {
    this.range = range;
    this.head = readHead({ get: () => head });
    this.restoration = restoration;
    this.#shard = shard;
  }

  static async open(range: ShardRange, shard: ParentShard): Promise<HaltedParent> {
    return new HaltedParent(range, shard, await shard.get([HEAD_KEY, RESTORATION_KEY]));
  }

  async journal(): Promise<JournaledCells> {
    const { first, next } = this.head.journal;
    const tables: JournaledCells = new Map();
    for (const segment of await this.#required(numbers(first, next).map(journalKey), "a journal segment")) {
      readSegment(segment, (table) => {
        const cells = tables.get(table) ?? new Map<string, unknown>();
        tables.set(table, cells);
        return (id, value) => cells.set(id, value);
      });
    }
    return tables;
  }

  /** Cells of the shard that exist, and are not in the journal. */
  async filedCells(table: string, ids: readonly string[]): Promise<unknown[]> {
    const keys = ids.map((id) => cellKey(NO_SLOT, table, id));
    return (await this.#required(keys, `a cell of ${table}`)).map((row) => decodeValue(row));
  }

  /** The rows of the shard's tables whose names start so. */
  async *rowsOfTables(prefix: string): AsyncGenerator<Row[]> {
    const start = cellKey(NO_SLOT, prefix, "").subarray(0, -1);
    const end = Buffer.concat([start, Uint8Array.of(0xff)]);
    for (let page = await this.#shard.rows(start, end); page.length > 0; ) {
      yield page;
      page = await this.#shard.rows(keyAfter(page.at(-1)!.key), end);
    }
  }

  /** An outbox's batches from number `start` on, as far as they are stored. */
  async *batches({ name, batches }: OutboxHead, start = 0): AsyncGenerator<Uint8Array> {
    for (let first = Math.max(batches.first, start); first < batches.next; first += BATCHES_AT_ONCE) {
      const some = numbers(first, Math.min(first + BATCHES_AT_ONCE, batches.next));
      yield* await this.#required(
        some.map((number) => outboxKey(name, number)),
        `a batch for ${name}`,
      );
    }
  }

  async #required(keys: readonly Uint8Array[], what: string): Promise<Uint8Array[]> {
    const rows = keys.length > 0 ? await this.#shard.get(keys) : [];
    if (rows.includes(undefined)) throw lostRow(`${what} of shard ${this.range.name}`);
    return rows as Uint8Array[];
  }
}

function numbers(first: number, next: number): number[] {
  return Array.from({ length: next - first }, (_, index) => first + index);
}
