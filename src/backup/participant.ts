import type { Hold } from "../engine/commit-loop.js";
import { HEAD_KEY, RESTORATION_KEY } from "../state/row-keys.js";
import type { Snapshot, SnapshotStore } from "../state/store.js";
import type { PackedFolder } from "./cut.js";
import { type Page, packPage } from "./page.js";

/** The longest that a backup can keep a shard from committing, whatever becomes of whoever asked for it. */
export const LEASE_MS = 1000;

/** One process's shards in one cut. The steps come in this order, and `close` at any time. */
export interface Participant {
  /** Stops the commits, and takes a snapshot of each shard. */
  hold(): Promise<PackedFolder>;
  release(): Promise<void>;
  /** The snapshots' next rows. Undefined at their end. */
  read(): Promise<Page | undefined>;
  close(): Promise<void>;
}

export interface LocalShards {
  readonly stores: ReadonlyMap<string, Pick<SnapshotStore, "snapshot">>;
  /** None for a job that is not running. */
  hold(leaseMs: number): Hold[];
  manifestText(): Promise<string>;
  /** While shards are being split or merged, no snapshot can be taken. */
  isMoving?(): boolean;
}

export class LocalParticipant implements Participant {
  readonly #shards: LocalShards;
  readonly #snapshots = new Map<string, Snapshot>();
  readonly #pages = this.#allPages();
  #holds: Hold[] = [];
  #closed = false;

  constructor(shards: LocalShards) {
    this.#shards = shards;
  }

  async hold(): Promise<PackedFolder> {
    this.#holds = this.#shards.hold(LEASE_MS);
    await Promise.all(this.#holds.map(({ still }) => still));
    if (this.#closed) throw new Error("the backup was given up");
    for (const [name, store] of this.#shards.stores) this.#snapshots.set(name, store.snapshot());
    const shards = Array.from(this.#snapshots, ([name, snapshot]) => {
      return { name, head: snapshot.get(HEAD_KEY), restoration: snapshot.get(RESTORATION_KEY) };
    });
    // A run writes its manifest before it commits, so one that is read after the snapshots covers them.
    return { manifest: await this.#shards.manifestText(), shards };
  }

  async release(): Promise<void> {
    for (const hold of this.#holds.splice(0)) hold.release();
  }

  async read(): Promise<Page | undefined> {
    const { done, value } = await this.#pages.next();
    // A closed generator is done too, which must not pass for the end of the rows.
    if (this.#closed) throw new Error("the backup was given up");
    return done ? undefined : value;
  }

  async close(): Promise<void> {
    this.#closed = true;
    await this.release();
    await this.#pages.return(undefined);
    await Promise.all(Array.from(this.#snapshots.values(), (snapshot) => snapshot.close()));
  }

  async *#allPages(): AsyncGenerator<Page> {
    for (const [name, snapshot] of this.#snapshots)
      for await (const rows of snapshot.pages()) yield packPage(name, rows);
  }
}
