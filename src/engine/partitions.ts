import type { StateCache } from "../state/cache.js";
import { copyValue } from "../state/codec/plain-data.js";
import type { Table } from "../state/table.js";
import { PartitionTime } from "../watermark/source-watermark.js";
import { FIRST_NAME, upgradeTable } from "./edges.js";

export class Partition extends PartitionTime {
  readonly name: string;
  /** The name that its source first had. */
  readonly source: string;
  /** Names the partition among those of all sources. */
  readonly origin: string;
  /** The reader's own note of where to resume. */
  position: unknown = undefined;
  /** Records read so far: the next one's position in its origin. */
  count = 0;
  /** It moves with this slot when its shard is split. */
  slot = 0;
  /** Its highest timestamp in this run. Only the vitals use it. */
  highest = Number.NEGATIVE_INFINITY;

  constructor(source: string, name: string) {
    super();
    this.name = name;
    this.source = source;
    this.origin = `${source}\0${name}`;
  }
}

export type StoredPartition = [
  name: string,
  position: unknown,
  count: number,
  watermark: number,
  emptySince: number | undefined,
  slot: number,
];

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
      const [name, position, count, watermark, emptySince, slot] = stored;
      Object.assign(this.#add(name), { position, count, watermark, emptySince, slot });
    }
  }

  positions(): Map<string, unknown> {
    const read = [...this.#byName.values()].filter(({ partition }) => partition.position !== undefined);
    return new Map(read.map(({ partition }) => [partition.name, copyValue(partition.position)]));
  }

  /** With no `slot`, it keeps the one that it has. */
  named(name: string, slot?: number): Partition {
    const known = this.#byName.get(name)?.partition;
    const partition = known ?? this.#add(name);
    if (!known || known.slot !== (slot ?? known.slot)) {
      partition.slot = slot ?? 0;
      this.save(partition);
    }
    return partition;
  }

  save({ name, position, count, watermark, emptySince, slot }: Partition): void {
    this.#table.set(this.#byName.get(name)!.id, [name, position, count, watermark, emptySince, slot]);
  }

  #add(name: string): Partition {
    const partition = new Partition(this.#source, name);
    this.#byName.set(name, { id: String(this.#byName.size), partition });
    return partition;
  }
}
