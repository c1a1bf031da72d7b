import { isTime } from "../model/record.js";
import type { AnyComputation } from "../model/topology.js";
import { Encoder } from "../state/codec/encoder.js";
import { slotOf } from "../state/slots.js";
import { ENDED, type Progress } from "../watermark/progress.js";
import { ComputationStage } from "./computation-stage.js";
import { handlerError, show } from "./handler-error.js";
import { Hop, PIECE_BYTES } from "./hop.js";
import { KeyCensus } from "./monitor/key-census.js";
import type { Emit } from "./stamp.js";

interface Group {
  readonly id: number;
  /** The earliest of the records folded. */
  due: number;
  recordCount: number;
  readonly partials: Map<string, unknown>;
}

/**
 * A hop that folds a turn's records into one partial per key and group. That shrinks a shuffle. It pays within a
 * shard too: a record then touches one small table, and not its key's state, which is mostly out of the CPU's cache.
 *
 * Invariant: `progress` does not pass a record that is held back.
 */
export class CombiningHop extends Hop {
  /** Of the records that it folds, which the reader never sees. */
  readonly census = new KeyCensus();
  readonly #from: Progress;
  readonly #reader: string;
  readonly #combiner: NonNullable<AnyComputation["combiner"]>;
  readonly #maxPartials: number;
  readonly #groups = new Map<number, Group>();
  #recent: Group | undefined;
  #partialCount = 0;

  constructor(from: Progress, reader: string, combiner: NonNullable<AnyComputation["combiner"]>, maxPartials: number) {
    super({ ...from });
    this.#from = from;
    this.#reader = reader;
    this.#combiner = combiner;
    this.#maxPartials = maxPartials;
  }

  override entry(): Emit {
    const passOn = super.entry();
    return (key, value, stamp) => {
      if (stamp.due > stamp.timestamp) passOn(key, value, stamp);
      else this.#fold(key, value, stamp.timestamp);
    };
  }

  /** A window's keys are then absorbed and fired one after the other, while they are still in the CPU's cache. */
  override flushComplete(): void {
    const { watermark } = this.#from;
    const current = isTime(watermark) ? this.#combiner.groupOf(watermark) : undefined;
    this.#flushWhere((group) => group.due < watermark && group.id !== current);
  }

  override flush(): void {
    this.#flushWhere(() => true);
  }

  #flushWhere(isReady: (group: Group) => boolean): void {
    let held = ENDED;
    for (const group of this.#groups.values()) {
      if (isReady(group)) this.#passOn(group);
      else held = Math.min(held, group.due);
    }
    const watermark = Math.max(this.progress.watermark, Math.min(held, this.#from.watermark));
    Object.assign(this.progress, this.#from, { watermark });
  }

  #passOn({ id: group, due, partials, recordCount }: Group): void {
    this.#groups.delete(group);
    this.#partialCount -= partials.size;
    this.#recent = undefined;
    const { targets, owners } = this;
    if (this.#staysHere) {
      targets[0]!.absorb({ group, due, recordCount, byKey: partials });
      return;
    }
    const encoders = targets.map(() => new Encoder());
    // Only the job's total is ever shown, so the first piece counts for them all.
    let uncounted = recordCount;
    const send = (index: number): void => {
      targets[index]!.absorb({ group, due, recordCount: uncounted, byKey: encoders[index]!.take() });
      uncounted = 0;
    };
    for (const [key, partial] of partials) {
      const index = owners[slotOf(key)]!;
      this.#encode(encoders[index]!, key, partial);
      if (encoders[index]!.sizeBytes >= PIECE_BYTES) send(index);
    }
    for (const [index, encoder] of encoders.entries()) if (encoder.sizeBytes > 0) send(index);
  }

  #encode(encoder: Encoder, key: string, partial: unknown): void {
    try {
      encoder.write(key);
      encoder.write(partial);
    } catch (error) {
      throw handlerError(`stage ${JSON.stringify(this.#reader)}`, key, `partial ${show(partial)}`, error);
    }
  }

  get #staysHere(): boolean {
    return this.targets.length === 1 && this.targets[0] instanceof ComputationStage;
  }

  #fold(key: string, value: unknown, timestamp: number): void {
    this.census.note(key);
    try {
      const group = this.#groupOf(timestamp);
      const before = group.partials.get(key);
      const after = this.#combiner.fold(before, value, timestamp);
      if (after !== before) group.partials.set(key, after);
      if (before === undefined) this.#partialCount++;
      group.recordCount++;
    } catch (error) {
      throw handlerError(`stage ${JSON.stringify(this.#reader)}`, key, `record ${show(value)}`, error);
    }
    if (this.#partialCount >= this.#maxPartials) this.flush();
  }

  #groupOf(timestamp: number): Group {
    const id = this.#combiner.groupOf(timestamp);
    let group = this.#recent?.id === id ? this.#recent : this.#groups.get(id);
    if (group === undefined) {
      group = { id, due: timestamp, recordCount: 0, partials: new Map() };
      this.#groups.set(id, group);
    }
    if (timestamp < group.due) group.due = timestamp;
    this.#recent = group;
    return group;
  }
}
