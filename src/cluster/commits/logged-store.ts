import { LOG_POSITION_KEY } from "../../state/row-keys.js";
import type { Row, RowChange, Snapshot } from "../../state/store.js";
import { type Lease, LOG_START } from "./commit-log.js";
import type { Copy, CopyStore, Original } from "./copy.js";
import { encodeEntry, positionAfter } from "./entry.js";
import { writeSnapshot } from "./snapshots.js";

/** The shard has another owner now. Whatever this one had not committed is void, and nothing else is wrong. */
export class LeaseLost extends Error {}

export interface Logging extends Original {
  /** A snapshot is taken when the log since the last one outweighs both this and that snapshot. */
  readonly snapshotEveryBytes: number;
  /** A snapshot has failed. The log then only grows longer. */
  warn(error: unknown): void;
}

/**
 * A shard's store in a cluster. A commit goes to the log first, and counts from then on, whatever becomes of this
 * host. So an owner that has been replaced can commit nothing, and therefore send and acknowledge nothing new.
 */
export class LoggedStore implements CopyStore {
  readonly #copy: Copy;
  readonly #lease: Lease;
  readonly #logging: Logging;
  /** The position's weight when the last snapshot was begun. */
  #snapshotAt: number;
  #snapshotting: Promise<void> | undefined;
  #failure: { readonly error: unknown } | undefined;

  /** Precondition: the copy has caught up since the lease was taken, and the lease has had no other store. */
  constructor(copy: Copy, lease: Lease, logging: Logging) {
    this.#copy = copy;
    this.#lease = lease;
    this.#logging = logging;
    this.#snapshotAt = (copy.snapshot?.position ?? LOG_START).weight;
  }

  get(key: Uint8Array): Uint8Array | undefined {
    return this.#copy.store.get(key);
  }

  async commit(changes: readonly RowChange[]): Promise<void> {
    if (this.#failure) throw this.#failure.error;
    const { log, persist } = this.#logging;
    const entry = encodeEntry(changes, this.#copy.position.checksum);
    const position = positionAfter(this.#copy.position, entry);
    try {
      if (!(await persist(() => log.append(this.#lease, position.sequence, entry)))) throw new LeaseLost();
      await this.#copy.apply(changes, position);
    } catch (error) {
      this.#failure = { error };
      throw error;
    }
    this.#snapshotIfDue();
  }

  async keys(from: Uint8Array, to: Uint8Array, limit: number): Promise<Uint8Array[]> {
    return (await this.#copy.store.keys(from, to, limit + 1)).filter(isShardsOwn).slice(0, limit);
  }

  async rows(from: Uint8Array, to: Uint8Array): Promise<Row[]> {
    return (await this.#copy.store.rows(from, to)).filter(({ key }) => isShardsOwn(key));
  }

  compact(from: Uint8Array, to: Uint8Array): Promise<void> {
    return this.#copy.store.compact(from, to);
  }

  snapshot(): Snapshot {
    const snapshot = this.#copy.store.snapshot();
    return {
      get: (key) => snapshot.get(key),
      close: () => snapshot.close(),
      async *pages(): AsyncGenerator<readonly Row[]> {
        for await (const rows of snapshot.pages()) yield rows.filter(({ key }) => isShardsOwn(key));
      },
    };
  }

  /** Leaves the copy open. It waits for a snapshot that is under way, unless `persist` has been aborted. */
  async close(): Promise<void> {
    await this.#snapshotting;
  }

  /** So snapshots at most double what is written, and a rebuild reads at most about twice the state. */
  #snapshotIfDue(): void {
    const { position, snapshot } = this.#copy;
    const dueAt = this.#snapshotAt + Math.max(this.#logging.snapshotEveryBytes, snapshot?.sizeBytes ?? 0);
    if (this.#snapshotting || position.weight < dueAt) return;
    this.#snapshotAt = position.weight;
    this.#snapshotting = this.#takeSnapshot()
      .catch(this.#logging.warn)
      .finally(() => {
        this.#snapshotting = undefined;
      });
  }

  /** The snapshot before it stays, with the log since, so that a host which is reading those can finish. */
  async #takeSnapshot(): Promise<void> {
    const { log, blobs, persist } = this.#logging;
    const { shard, position, snapshot: previous } = this.#copy;
    const rows = this.snapshot();
    const snapshot = await writeSnapshot(this.#logging, this.#lease, position, rows.pages()).finally(rows.close);
    if (!(await persist(() => log.adopt(this.#lease, snapshot, previous?.position.sequence ?? 0)))) return;
    this.#copy.snapshot = snapshot;
    if (previous) await persist(() => blobs.remove(shard, previous.name));
  }
}

function isShardsOwn(key: Uint8Array): boolean {
  return key[0] !== LOG_POSITION_KEY[0];
}
