import { MillraceError } from "../model/errors.js";

/** A row to write, or with no value, to delete. */
export interface RowChange {
  readonly key: Uint8Array;
  readonly value: Uint8Array | undefined;
}

/**
 * The engine's whole view of the disk: one shard's rows. A turn reaches everything by key and never seeks, so
 * rows that are written and soon deleted cannot slow it.
 */
export interface Store {
  /** The row as of the last finished commit. Rows that the commit in flight changes must not be read. */
  get(key: Uint8Array): Uint8Array | undefined;
  /**
   * Applies the changes all or nothing, and resolves once they are synced. One commit runs at a time, and the
   * changes are not touched until it ends. After a failure, every later commit fails too.
   */
  commit(changes: readonly RowChange[]): Promise<void>;
  /** Up to `limit` keys with `from <= key < to`, ascending. Only for listing a stage's keys to a reader. */
  keys(from: Uint8Array, to: Uint8Array, limit: number): Promise<Uint8Array[]>;
  close(): Promise<void>;
}

export interface Row {
  readonly key: Uint8Array;
  readonly value: Uint8Array;
}

/** A store's rows as one commit left them, whatever is committed later. */
export interface Snapshot {
  get(key: Uint8Array): Uint8Array | undefined;
  /** Every row in the order of the keys, a bounded number at a time. Throws rather than end early. */
  pages(): AsyncIterable<readonly Row[]>;
  close(): Promise<void>;
}

/** A store that can be copied while it is in use. */
export interface ScannableStore extends Store {
  /** The first rows with `from <= key < to`, a bounded number; none only if there are none. */
  rows(from: Uint8Array, to: Uint8Array): Promise<Row[]>;
}

/** A store that can be backed up. */
export interface SnapshotStore extends ScannableStore {
  /** Copies nothing, so it takes no time whatever the store holds. It ends when the store closes. */
  snapshot(): Snapshot;
}

/** A store that gives disk space back when asked, and not only as it is written to. */
export interface CompactingStore extends Store {
  /** Frees the space of deleted rows with `from <= key <= to`. Commits and reads may go on meanwhile. */
  compact(from: Uint8Array, to: Uint8Array): Promise<void>;
}

/** Reads a row that another row says exists. */
export function readRequired(store: Store, key: Uint8Array, what: string): Uint8Array {
  const row = store.get(key);
  if (row === undefined) throw lostRow(what);
  return row;
}

export const REMEDY_FOR_DAMAGE = "Restore the state folder from a backup, or start over with a new one";
const UNNAMED_FOLDER = "the state folder is damaged";

export function lostRow(what: string): MillraceError {
  return new MillraceError("RESTORE_STATE", `${UNNAMED_FOLDER}: ${what} is missing. ${REMEDY_FOR_DAMAGE}`);
}

/** Those who miss a row know no paths. Gives their error the folder's, and any other back as it is. */
export function namingFolder(folder: string, error: unknown): unknown {
  if (!MillraceError.is(error) || !error.message.includes(UNNAMED_FOLDER)) return error;
  const message = error.message.replace(UNNAMED_FOLDER, () => `the state in ${folder} is damaged`);
  return new MillraceError(error.code, message, { cause: error });
}
