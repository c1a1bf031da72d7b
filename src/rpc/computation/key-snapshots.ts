import { MillraceError } from "../../model/errors.js";
import type { StateCache } from "../../state/cache.js";
import { decodeValue } from "../../state/codec/decoder.js";
import { encodeValue } from "../../state/codec/encoder.js";
import type { KeyRow, KeyScope } from "../../state/key-scope.js";
import type { Table } from "../../state/table.js";

/** Starts every snapshot, and is not UTF-8, so that no other service's JSON can be taken for one. */
const FORMAT = Buffer.from([0xff, 0x6d, 0x01]);

type Snapshot = [row: KeyRow, pages: [id: string, page: unknown][]];

/**
 * Moves a key's cells in and out of a cache, as the bytes that the job keeps for it. They are in the form that a
 * local stage stores, so everything that state can hold comes back exactly.
 */
export class KeySnapshots {
  readonly #keys: Table<KeyRow>;
  readonly #pages: Table<unknown>;

  constructor(cache: StateCache, stage: string, scope: KeyScope) {
    this.#keys = scope.keys;
    this.#pages = cache.table(`${stage}/pages`);
  }

  /** Forgets the key before it. */
  restore(key: string, bytes: Uint8Array): void {
    this.#pages.cells.clear();
    if (bytes.length === 0) return;
    if (!FORMAT.equals(bytes.subarray(0, FORMAT.length))) {
      const problem = `the state of key ${JSON.stringify(key)} was written by a service that does not use serve()`;
      throw new MillraceError("USE_OTHER_STATE", `${problem}; go back to that service, or use a new state folder`);
    }
    const [row, pages] = decodeValue(bytes.subarray(FORMAT.length)) as Snapshot;
    this.#keys.set(key, row);
    for (const [id, page] of pages) this.#pages.set(id, page);
  }

  take(key: string): Uint8Array {
    const row = this.#keys.get(key);
    if (row === undefined) return new Uint8Array();
    const snapshot: Snapshot = [row, []];
    for (const { id, value } of this.#pages.cells.values()) if (value !== undefined) snapshot[1].push([id, value]);
    return Buffer.concat([FORMAT, encodeValue(snapshot)]);
  }
}
