import type { Disk as CopyDisk, CopyStore } from "../../../src/cluster/commits/copy.js";
import type { Row, Snapshot } from "../../../src/state/store.js";
import type { MemoryStore } from "../../../src/testing/memory-store.js";
import { Disk, SimulatedStore } from "../disk.js";
import type { Life } from "../life.js";

/** In the order of their keys. */
export function rowsOf({ rows }: MemoryStore): Row[] {
  return [...rows.keys()].sort().map((key) => ({ key: Buffer.from(key, "latin1"), value: rows.get(key)! }));
}

/** A worker's hold on its host's copies, by shard. It also keeps the worker to its side of the contract. */
export function diskOf(life: Life, copies: Map<string, Disk>, syncMs: number): CopyDisk {
  const open = new Set<string>();
  const requireClosed = (shard: string): void => {
    if (open.has(shard) && life.alive) life.world.fail(life.host, `opened or deleted its open copy of ${shard}`);
  };
  return {
    async open(shard) {
      requireClosed(shard);
      open.add(shard);
      await life.wait(syncMs);
      if (!copies.has(shard)) copies.set(shard, new Disk());
      return new SimulatedCopy(life, copies.get(shard)!, syncMs, () => open.delete(shard));
    },
    async discard(shard) {
      requireClosed(shard);
      await life.wait(syncMs);
      requireClosed(shard);
      life.world.count("copy is discarded");
      copies.delete(shard);
    },
  };
}

class SimulatedCopy extends SimulatedStore implements CopyStore {
  readonly #life: Life;
  readonly #disk: Disk;
  readonly #onClose: () => void;

  constructor(life: Life, disk: Disk, syncMs: number, onClose: () => void) {
    super(life, disk, syncMs);
    this.#life = life;
    this.#disk = disk;
    this.#onClose = onClose;
  }

  async rows(from: Uint8Array, to: Uint8Array): Promise<Row[]> {
    return rowsOf(this.#disk.synced).filter(({ key }) => Buffer.compare(from, key) <= 0 && Buffer.compare(key, to) < 0);
  }

  snapshot(): Snapshot {
    const [life, frozen] = [this.#life, this.#disk.synced.clone()];
    return {
      get: (key) => frozen.get(key),
      async *pages() {
        await life.wait(2);
        yield rowsOf(frozen);
      },
      async close() {},
    };
  }

  async compact(): Promise<void> {}

  override async close(): Promise<void> {
    await this.#life.wait(0.5);
    this.#onClose();
  }
}
