import { MillraceError, messageOf } from "../model/errors.js";
import { idOfCellKey, slotRange } from "../state/row-keys.js";
import { SLOT_COUNT, slotOf } from "../state/slots.js";
import type { KeyDetails } from "../vitals/vitals.js";
import type { ComputationStage } from "./computation-stage.js";
import type { Host } from "./host.js";
import type { Turn } from "./turn.js";

const MAX_SCANS_AT_ONCE = 256;

type KeyTable = ComputationStage["keys"];

/** A key's committed state, as its computation shows it. */
export interface KeyView {
  readonly key: string;
  readonly value: unknown;
}

export interface KeyPage {
  readonly views: KeyView[];
  /** Where the next page starts after. Undefined on the shard's last page. */
  readonly last: string | undefined;
}

interface Read {
  /** Looks at the state as the turn ends, and returns how to answer once that is synced. */
  take(): () => void;
  reject(error: unknown): void;
}

/** Shows readers committed state only: a read is taken as a turn ends, and answered once that turn is synced. */
export class KeyReader {
  readonly #host: Host;
  #asked: Read[] = [];
  readonly #unanswered = new Set<Read>();
  /**
   * The keys that a table had in the cache at some time since the latest listing began. Any other key that has state
   * from then on has a row, so the cache is gone through once for a listing and not once for each page.
   */
  #cached: { readonly table: KeyTable; readonly bySlot: readonly string[][] } | undefined;
  #closed = false;

  constructor(host: Host) {
    this.#host = host;
  }

  /** Keys that have nothing to show are left out. */
  read(stage: ComputationStage, keys: readonly string[]): Promise<KeyView[]> {
    const viewOf = (key: string): KeyView => ({ key, value: viewing(stage, key, () => stage.view(key)) });
    return this.#ask(() => keys.map(viewOf).filter(({ value }) => value !== undefined));
  }

  describe(stage: ComputationStage, key: string): Promise<KeyDetails> {
    const place = { stage: stage.name, key, shard: this.#host.name };
    return this.#ask(() => ({ ...place, ...viewing(stage, key, () => stage.contents(key)) }));
  }

  /** Keys come in the order of their rows: by slot, and then by their bytes. A page may be short, or even empty. */
  async list(stage: ComputationStage, after: string | undefined, limit: number): Promise<KeyPage> {
    const start = after === undefined ? undefined : place(stage.keys, after);
    // The cache is looked at first: a key that leaves it during the scan has a row by then.
    if (!start || this.#cached?.table !== stage.keys)
      this.#cached = { table: stage.keys, bySlot: cachedKeys(stage.keys) };
    const cached = keysFrom(this.#cached.bySlot, start, limit);
    const filed = await this.#filedKeys(stage.keys, start, limit).catch((error: unknown) => {
      throw this.#closed ? this.#stopped() : error;
    });
    const keys = firstAfter(stage.keys, new Set([...cached, ...filed]), start, limit);
    if (keys.length < limit) this.#cached = undefined;
    return { views: await this.read(stage, keys), last: keys.length < limit ? undefined : keys.at(-1) };
  }

  get hasAsked(): boolean {
    return this.#asked.length > 0;
  }

  seal(turn: Turn): void {
    for (const read of this.#asked.splice(0)) {
      try {
        turn.afterCommit.push(read.take());
      } catch (error) {
        read.reject(error);
      }
      turn.afterCommit.push(() => this.#unanswered.delete(read));
    }
  }

  close(): void {
    this.#closed = true;
    for (const read of this.#unanswered) read.reject(this.#stopped());
  }

  #ask<Answer>(look: () => Answer): Promise<Answer> {
    if (this.#closed) return Promise.reject(this.#stopped());
    return new Promise((resolve, reject) => {
      const take = (): (() => void) => {
        const answer = look();
        return () => resolve(answer);
      };
      const read = { take, reject };
      this.#asked.push(read);
      this.#unanswered.add(read);
      this.#host.wake();
    });
  }

  /**
   * Keys with rows, from `start` on, until there are more than `limit`. Each slot is a range of its own, and on a
   * busy shard each wait costs a slice of work, so ever more slots are scanned at once.
   */
  async #filedKeys(table: KeyTable, start: Buffer | undefined, limit: number): Promise<string[]> {
    const { store } = this.#host;
    const [end] = slotRange(SLOT_COUNT, "");
    const rangeOf = (slot: number): [Uint8Array, Uint8Array] => {
      const [from, to] = slotRange(slot, table.name);
      return [start && start.compare(from) > 0 ? start : from, to];
    };
    const keys: string[] = [];
    let slot = start ? slotOfRow(start) : 0;
    for (let width = 1; slot < SLOT_COUNT && keys.length <= limit; width = Math.min(2 * width, MAX_SCANS_AT_ONCE)) {
      // Skips the slots that have no rows at all, such as those of other shards.
      const [next] = await store.keys(rangeOf(slot)[0], end, 1);
      if (next === undefined) break;
      slot = slotOfRow(next);
      const scans: Promise<Uint8Array[]>[] = [];
      while (scans.length < width && slot < SLOT_COUNT) scans.push(store.keys(...rangeOf(slot++), limit + 1));
      for (const row of (await Promise.all(scans)).flat()) keys.push(idOfCellKey(row, table.name));
    }
    return keys;
  }

  #stopped(): Error {
    return new Error(`shard ${this.#host.name} has stopped`);
  }
}

function viewing<View>(stage: ComputationStage, key: string, view: () => View): View {
  try {
    return view();
  } catch (error) {
    if (MillraceError.is(error)) throw error;
    const message = `the view of ${stage.name} threw for key ${JSON.stringify(key)}: ${messageOf(error)}`;
    throw new MillraceError("FIX_HANDLER", message, { cause: error });
  }
}

function cachedKeys(table: KeyTable): string[][] {
  const bySlot = Array.from({ length: SLOT_COUNT }, (): string[] => []);
  for (const { id, value } of table.cells.values()) if (value !== undefined) bySlot[slotOf(id)]!.push(id);
  return bySlot;
}

/** Includes the first `limit` keys after `start`. Only the slots that those are in are worth sorting. */
function keysFrom(bySlot: readonly string[][], start: Buffer | undefined, limit: number): string[] {
  const firstSlot = start ? slotOfRow(start) : 0;
  // Any of the first slot's keys may lie before `start`, so they do not count.
  let nextSlot = firstSlot + 1;
  for (let count = 0; count < limit && nextSlot < SLOT_COUNT; nextSlot++) count += bySlot[nextSlot]!.length;
  return bySlot.slice(firstSlot, nextSlot).flat();
}

function firstAfter(table: KeyTable, keys: Iterable<string>, start: Buffer | undefined, limit: number): string[] {
  return Array.from(keys, (key) => ({ key, row: place(table, key) }))
    .filter(({ row }) => !start || row.compare(start) > 0)
    .sort((a, b) => a.row.compare(b.row))
    .slice(0, limit)
    .map(({ key }) => key);
}

/** Where a key comes in a listing: its row's key. */
function place(table: KeyTable, key: string): Buffer {
  return Buffer.from(table.rowKey(key));
}

function slotOfRow(row: Uint8Array): number {
  return (row[0]! << 8) | row[1]!;
}
