import { MillraceError } from "../../model/errors.js";
import type { Snapshot, SnapshotStore } from "../../state/store.js";
import { shardPath } from "../folder/folder-layout.js";
import { openWhenFree, type ShardStore } from "../folder/open-store.js";

/** The stores that one process has open. Either backups read them or a move changes them, never both. */
export class HostedStores {
  isMoving = false;
  readonly #folder: string;
  readonly #open = new Map<string, ShardStore>();
  readonly #snapshots = new Set<Snapshot>();

  constructor(folder: string) {
    this.#folder = folder;
  }

  pathOf(shard: string): string {
    return shardPath(this.#folder, shard);
  }

  has(shard: string): boolean {
    return this.#open.has(shard);
  }

  /** One of those that are open, for what they all have alike. */
  get any(): ShardStore | undefined {
    return [...this.#open.values()][0];
  }

  /** Precondition: it is open. */
  get(shard: string): ShardStore {
    return this.#open.get(shard)!;
  }

  /** Unless it is open already. */
  async open(shard: string): Promise<ShardStore> {
    if (!this.has(shard)) this.#open.set(shard, await openWhenFree(this.pathOf(shard)));
    return this.get(shard);
  }

  /** Takes the store to the sharding that the handover is for, unless it is there already. */
  async adopt(shard: string, handover: Uint8Array): Promise<void> {
    const { adopt } = await import("../../reshard/adopt.js");
    await adopt(await this.open(shard), shard, handover);
  }

  get forBackups(): Map<string, Pick<SnapshotStore, "snapshot">> {
    return new Map(Array.from(this.#open, ([shard, store]) => [shard, { snapshot: () => this.#snapshot(store) }]));
  }

  beginMove(): void {
    if (this.#snapshots.size > 0)
      throw new MillraceError("STOP_OTHER_RUN", "a backup is being taken; try again after it");
    this.isMoving = true;
  }

  async closeAllBut(kept: readonly string[]): Promise<void> {
    const closing = [...this.#open].filter(([shard]) => !kept.includes(shard));
    for (const [shard] of closing) this.#open.delete(shard);
    await Promise.all(closing.map(([, store]) => store.close()));
  }

  #snapshot(store: ShardStore): Snapshot {
    if (this.isMoving) throw new Error("its shards are being split or merged");
    const snapshot = store.snapshot();
    this.#snapshots.add(snapshot);
    return {
      get: (key) => snapshot.get(key),
      pages: () => snapshot.pages(),
      close: (): Promise<void> => {
        this.#snapshots.delete(snapshot);
        return snapshot.close();
      },
    };
  }
}
