import type { RowChange, Store } from "../state/store.js";

function textOf(key: Uint8Array): string {
  return Buffer.from(key.buffer, key.byteOffset, key.length).toString("latin1");
}

/** Rows in a `Map`. They outlive `close`, as a disk's would. */
export class MemoryStore implements Store {
  readonly rows = new Map<string, Uint8Array>();

  get(key: Uint8Array): Uint8Array | undefined {
    return this.rows.get(textOf(key));
  }

  async commit(changes: readonly RowChange[]): Promise<void> {
    for (const { key, value } of changes) {
      if (value === undefined) this.rows.delete(textOf(key));
      else this.rows.set(textOf(key), new Uint8Array(value));
    }
  }

  async keys(from: Uint8Array, to: Uint8Array, limit: number): Promise<Uint8Array[]> {
    const [low, high] = [textOf(from), textOf(to)];
    const inRange = [...this.rows.keys()].filter((key) => key >= low && key < high).sort();
    return inRange.slice(0, limit).map((key) => Buffer.from(key, "latin1"));
  }

  clone(): MemoryStore {
    const clone = new MemoryStore();
    for (const [key, value] of this.rows) clone.rows.set(key, value);
    return clone;
  }

  async close(): Promise<void> {}
}
