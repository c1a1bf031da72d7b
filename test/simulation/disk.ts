import { type Head, readHead } from "../../src/engine/head.js";
import type { RowChange, Store } from "../../src/state/store.js";
import { MemoryStore } from "../../src/testing/memory-store.js";
import { InjectedError, type Life } from "./life.js";
import type { World } from "./world.js";

export function sameBytes(one: Uint8Array | undefined, other: Uint8Array): boolean {
  return one !== undefined && Buffer.compare(one, other) === 0;
}

/** One shard's disk. A batch can be read once it is written, but is sure to outlive a crash only once it is synced. */
export class Disk {
  readonly synced = new MemoryStore();
  /** As synced. */
  head: Head = readHead(this.synced);
  onSynced: (before: Head, changes: readonly RowChange[]) => void = () => {};
  readonly #unsynced: (readonly RowChange[])[] = [];

  get(key: Uint8Array): Uint8Array | undefined {
    const change = this.#unsynced.flat().findLast((written) => sameBytes(written.key, key));
    return change ? change.value : this.synced.get(key);
  }

  write(changes: readonly RowChange[]): void {
    this.#unsynced.push(changes);
  }

  sync(batches = this.#unsynced.length): void {
    for (const changes of this.#unsynced.splice(0, batches)) {
      const before = this.head;
      void this.synced.commit(changes);
      this.head = readHead(this.synced);
      this.onSynced(before, changes);
    }
  }

  /** Of the batches that are not synced, the first few land, each whole, and the rest are lost. */
  crash(world: World): void {
    const landing = world.random.between(0, this.#unsynced.length);
    if (landing > 0) world.count("commit lands unknown to its shard");
    if (landing < this.#unsynced.length) world.count("commit is lost");
    this.sync(landing);
    this.#unsynced.length = 0;
  }
}

/** A process's hold on a disk. It also keeps the engine to its side of the `Store` contract. */
export class SimulatedStore implements Store {
  readonly #life: Life;
  readonly #disk: Disk;
  readonly #syncMs: number;
  #inFlight: readonly RowChange[] | undefined;

  constructor(life: Life, disk: Disk, syncMs: number) {
    this.#life = life;
    this.#disk = disk;
    this.#syncMs = syncMs;
    life.onEnd(() => disk.crash(life.world));
  }

  get(key: Uint8Array): Uint8Array | undefined {
    if (this.#inFlight?.some((change) => sameBytes(change.key, key))) this.#fail("read a row that is being committed");
    return this.#disk.get(key);
  }

  async commit(changes: readonly RowChange[]): Promise<void> {
    const life = this.#life;
    if (this.#inFlight) this.#fail("began a commit before the last had succeeded");
    this.#inFlight = changes;
    if (life.act()) {
      life.world.trace?.(life.shard, `begins a commit of ${changes.length} rows`);
      this.#disk.write(changes);
    }
    if (life.failing === "store") {
      await life.wait(this.#syncMs);
      throw new InjectedError("the disk is full");
    }
    await this.sync();
    this.#inFlight = undefined;
  }

  async sync(): Promise<void> {
    await this.#life.wait(this.#syncMs);
    this.#disk.sync();
    await this.#life.wait(0.05);
  }

  keys(from: Uint8Array, to: Uint8Array, limit: number): Promise<Uint8Array[]> {
    return this.#disk.synced.keys(from, to, limit);
  }

  async close(): Promise<void> {}

  #fail(what: string): void {
    if (this.#life.alive) this.#life.world.fail(this.#life.shard, what);
  }
}
