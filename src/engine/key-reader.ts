import { idOfCellKey, slotRange } from "../state/row-keys.js";
import { SLOT_COUNT, slotOf } from "../state/slots.js";
import type { ComputationStage } from "./computation-stage.js";
import type { Host } from "./host.js";
import type { Turn } from "./turn.js";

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
  readonly stage: ComputationStage;
  readonly keys: readonly string[];
  resolve(views: KeyView[]): void;
  reject(error: unknown): void;
}

/** Shows readers committed state only: a read is taken as a turn ends, and answered once that turn is synced. */
export class KeyReader {
  readonly #host: Host;
  #asked: Read[] = [];
  readonly #unanswered = new Set<Read>();
  #closed = false;

  constructor(host: Host) {
    this.#host = host;
  }

  /** Keys that have nothing to show are left out. */
  read(stage: ComputationStage, keys: readonly string[]): Promise<KeyView[]> {
    if (this.#closed) return Promise.reject(this.#stopped());
    return new Promise((resolve, reject) => {
      const read = { stage, keys, resolve, reject };
      this.#asked.push(read);
      this.#unanswered.add(read);
      this.#host.wake();
    });
  }

  /** Keys come in the order of their rows: by slot, and then by their bytes. A page may be short, or even empty. */
  async list(stage: ComputationStage, after: string | undefined, limit: number): Promise<KeyPage> {
    const table = stage.keys;
    const rowKeyOf = (key: string): Buffer => Buffer.from(table.rowKey(key));
    const start = after === undefined ? undefined : rowKeyOf(after);
    const firstSlot = after === undefined ? 0 : slotOf(after);
    // The cache is looked at first: a key that leaves it during the scan has a row by then.
    const cached: string[][] = [];
    for (const { id, value } of table.cells.values()) {
      if (value === undefined) continue;
      const slot = slotOf(id);
      cached[slot] ??= [];
      cached[slot].push(id);
    }
    const keys: string[] = [];
    for (let slot = firstSlot; slot < SLOT_COUNT && keys.length < limit; slot++) {
      const [from, to] = slotRange(slot, table.name);
      const rows = await this.#host.store.keys(slot === firstSlot && start ? start : from, to, limit + 1);
      const found = new Set([...rows.map((row) => idOfCellKey(row, table.name)), ...(cached[slot] ?? [])]);
      const sorted = Array.from(found, (key) => ({ key, row: rowKeyOf(key) })).sort((a, b) => a.row.compare(b.row));
      for (const { key, row } of sorted) if (keys.length < limit && (!start || row.compare(start) > 0)) keys.push(key);
    }
    return { views: await this.read(stage, keys), last: keys.length < limit ? undefined : keys.at(-1) };
  }

  get hasAsked(): boolean {
    return this.#asked.length > 0;
  }

  seal(turn: Turn): void {
    for (const read of this.#asked.splice(0)) {
      try {
        const views = read.keys.map((key) => ({ key, value: read.stage.view(key) }));
        turn.afterCommit.push(() => read.resolve(views.filter(({ value }) => value !== undefined)));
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

  #stopped(): Error {
    return new Error(`shard ${this.#host.name} has stopped`);
  }
}
