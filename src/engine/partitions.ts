import type { StateCache } from "../state/cache.js";
import { copyValue } from "../state/codec/plain-data.js";
import type { Table } from "../state/table.js";
import { PartitionTime } from "../watermark/source-watermark.js";
import { FIRST_NAME, upgradeTable } from "./edges.js";

export class Partition extends PartitionTime {
  readonly name: string;
  /** Names the partition among those of all sources. */
  readonly origin: string;
  /** The reader's own note of where to resume. */
  position: unknown = undefined;
  /** Records read so far: the next one's position in its origin. */
  count = 0;

  constructor(source: string, name: string) {
    super();
    this.name = name;
    this.origin = `${source}\0${name}`;
  }
}

type StoredPartition = [name: string, position: unknown, count: number, watermark: number, emptySince?: number];

/** Every partition that one source has had on one shard. They are stored by number, so no seek is needed. */
export class Partitions {
  readonly #source: string;
  readonly #table: Table<StoredPartition>;
  readonly #byName = new Map<string, { readonly id: string; readonly partition: Partition }>();

  constructor(cache: StateCache, source: string) {
    // Origins break ties, so they outlive a rename.
    this.#source = cache.table<string>(upgradeTable(source)).peek(FIRST_NAME) ?? source;
    this.#table = cache.table(`${source}/partitions`);
    for (;;) {
      const stored = this.#table.get(String(this.#byName.size));
      if (!stored) break;
      const [name, position, count, watermark, emptySince] = stored;
      Object.assign(this.#add(name), { position, count, watermark, emptySince });
    }
  }

  positions(): Map<string, unknown> {
    const read = [...this.#byName.values()].filter(({ partition }) => partition.position !== undefined);
    return new Map(read.map(({ partition }) => [partition.name, copyValue(partition.position)]));
  }

  named(name: string): Partition {
    let partition = this.#byName.get(name)?.partition;
    if (!partition) {
      partition = this.#add(name);
      this.save(partition);
    }
    return partition;
  }

  save({ name, position, count, watermark, emptySince }: Partition): void {
    this.#table.set(this.#byName.get(name)!.id, [name, position, count, watermark, emptySince]);
  }

  #add(name: string): Partition {
    const partition = new Partition(this.#source, name);
    this.#byName.set(name, { id: String(this.#byName.size), partition });
    return partition;
  }
}
