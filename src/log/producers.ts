import { millrace } from "../generated/log.js";
import type { RowChange, Store } from "../state/store.js";
import { ENDED, NOT_STARTED } from "../watermark/progress.js";
import { MAX_PRODUCERS, TEMPORARY_MARK, TEMPORARY_SILENCE_MS } from "./limits.js";
import { LogRefusal, requireName } from "./refusal.js";
import { type ProducerFields, producerKey, whole } from "./rows.js";

const { StoredProducer } = millrace.stored.v1;

/** Invariant: one that is `declared` also `holds`. */
export type Producer = ProducerFields & { readonly row: number };

export interface ProducerChanges {
  readonly declare: readonly string[];
  readonly release: readonly string[];
  readonly forget: readonly string[];
}

export function holdsWatermark({ holds, ended }: Producer): boolean {
  return holds && !ended;
}

export function isTemporary(producer: Producer): boolean {
  return producer.name.startsWith(TEMPORARY_MARK) && !producer.declared && !holdsWatermark(producer);
}

/** One log's producers. Whoever changes one calls `changed`. */
export class Producers {
  readonly #log: number;
  readonly #byName = new Map<string, Producer>();
  readonly #byRow: (Producer | undefined)[] = [];
  readonly #holders = new Set<Producer>();
  readonly #changedRows = new Set<number>();

  constructor(store: Store, log: number, rows: number) {
    this.#log = log;
    for (let row = 0; row < rows; row++) {
      const stored = store.get(producerKey(log, row));
      this.#byRow.push(undefined);
      if (stored) this.#enter({ ...whole(StoredProducer.decode(stored)), row });
    }
  }

  get rows(): number {
    return this.#byRow.length;
  }

  all(): Producer[] {
    return [...this.#byName.values()];
  }

  get(name: string): Producer | undefined {
    return this.#byName.get(name);
  }

  /** The producer of that name, which is new if there was none. */
  enrol(name: string, nowMs: number): Producer {
    const known = this.#byName.get(name);
    if (known) return known;
    this.#makeRoom(1, nowMs);
    const row = this.#byName.size === this.#byRow.length ? this.#byRow.length : this.#byRow.indexOf(undefined);
    const standing = { watermark: NOT_STARTED, declared: false, holds: false, ended: false, seenTimeMs: nowMs };
    return this.#enter({ row, name, ...standing, nextSequence: 1, firstChecksum: 0, blocks: [], sequences: [] });
  }

  changed(producer: Producer): void {
    this.#changedRows.add(producer.row);
    if (producer.holds) this.#holders.add(producer);
    else this.#holders.delete(producer);
  }

  /** All or none. A name that is not known may be released or forgotten, so that a retry succeeds. */
  apply({ declare, release, forget }: ProducerChanges, nowMs: number): void {
    const names = [...new Set(declare), ...new Set(release), ...new Set(forget)];
    for (const name of names) requireName(name, "producer");
    if (new Set(names).size < names.length) {
      throw new LogRefusal("INVALID_ARGUMENT", "a producer is either declared, released or forgotten");
    }
    this.#makeRoom(new Set(declare.filter((name) => !this.#byName.has(name))).size, nowMs, new Set(names));
    const known = (listed: readonly string[]): Producer[] => listed.flatMap((name) => this.#byName.get(name) ?? []);
    for (const name of declare) this.changed(Object.assign(this.enrol(name, nowMs), { declared: true, holds: true }));
    for (const producer of known(release)) this.changed(Object.assign(producer, { declared: false, holds: false }));
    for (const producer of known(forget)) this.#forget(producer);
  }

  /**
   * The lowest watermark that is held. Once every holder has ended it is the highest, whichever ended last; or the end
   * of the log if any was declared, since only then can the log know that no other is to come.
   */
  watermark(): number {
    let lowest = ENDED;
    let highest = NOT_STARTED;
    for (const { watermark, declared, ended } of this.#holders) {
      if (ended) highest = Math.max(highest, declared ? ENDED : watermark);
      else lowest = Math.min(lowest, watermark);
    }
    return lowest === ENDED ? highest : lowest;
  }

  flush(changes: RowChange[]): void {
    for (const row of this.#changedRows) {
      const producer = this.#byRow[row];
      changes.push({ key: producerKey(this.#log, row), value: producer && StoredProducer.encode(producer).finish() });
    }
    this.#changedRows.clear();
  }

  #enter(producer: Producer): Producer {
    this.#byName.set(producer.name, producer);
    this.#byRow[producer.row] = producer;
    if (producer.holds) this.#holders.add(producer);
    return producer;
  }

  #forget(producer: Producer): void {
    this.#byName.delete(producer.name);
    this.#byRow[producer.row] = undefined;
    this.#holders.delete(producer);
    this.#changedRows.add(producer.row);
  }

  #makeRoom(count: number, nowMs: number, spared?: ReadonlySet<string>): void {
    const excess = this.#byName.size + count - MAX_PRODUCERS;
    if (excess <= 0) return;
    const silent = this.all().filter(
      (producer) =>
        isTemporary(producer) && nowMs - producer.seenTimeMs >= TEMPORARY_SILENCE_MS && !spared?.has(producer.name),
    );
    if (silent.length < excess) {
      const wayOut = 'reuse their names, or forget some with "millrace log producers --forget"';
      throw new LogRefusal("RESOURCE_EXHAUSTED", `a log has at most ${MAX_PRODUCERS} producers; ${wayOut}`);
    }
    silent.sort((one, other) => one.seenTimeMs - other.seenTimeMs);
    for (const producer of silent.slice(0, excess)) this.#forget(producer);
  }
}
