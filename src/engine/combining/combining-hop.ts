import { isTime } from "../../model/record.js";
import { type SourceBatch, valueIn } from "../../model/source.js";
import type { AnyComputation, Step } from "../../model/topology.js";
import { Encoder } from "../../state/codec/encoder.js";
import { slotOf } from "../../state/slots.js";
import { ENDED, type Progress } from "../../watermark/progress.js";
import type { FoldRun } from "../batch-emitter.js";
import { ComputationStage } from "../computation-stage.js";
import { handlerError, show, withLocation } from "../handler-error.js";
import { Hop, PIECE_BYTES } from "../hop.js";
import { KeyCensus } from "../monitor/key-census.js";
import { encodePartial } from "../partials.js";
import type { Emit } from "../stamp.js";
import { type Group, OpenGroups } from "./open-groups.js";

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
  readonly #groups: OpenGroups;
  /** The key numbers of the run being folded. */
  #numbered = new Int32Array(0);

  constructor(from: Progress, reader: string, combiner: NonNullable<AnyComputation["combiner"]>, maxPartials: number) {
    super({ ...from });
    this.#from = from;
    this.#reader = reader;
    this.#combiner = combiner;
    this.#groups = new OpenGroups(combiner);
    this.#maxPartials = maxPartials;
  }

  override entry(): Emit {
    const passOn = super.entry();
    return (key, value, stamp) => {
      if (stamp.due > stamp.timestamp) passOn(key, value, stamp);
      else this.#fold(key, value, stamp.timestamp);
    };
  }

  /** The fast path beside `entry`, for a source whose records come here with no step but `keyOf`. */
  runEntry(keyOf: Step<string>): FoldRun {
    return (batch, from, to) => {
      const end = this.#numberKeys(batch, from, to, keyOf);
      this.#foldNumbered(batch, from, end);
      if (this.#groups.load >= this.#maxPartials) this.flush();
      return end;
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
    if (this.#groups.load >= this.#maxPartials) this.#groups.forgetKeys();
  }

  #flushWhere(isReady: (group: Group) => boolean): void {
    let held = ENDED;
    for (const group of this.#groups) {
      if (isReady(group)) this.#passOn(group);
      else held = Math.min(held, group.due);
    }
    const watermark = Math.max(this.progress.watermark, Math.min(held, this.#from.watermark));
    Object.assign(this.progress, this.#from, { watermark });
  }

  #passOn(complete: Group): void {
    this.#groups.remove(complete);
    const { id: group, due, partials, recordCount } = complete;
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
    partials.forEach((partial, key) => {
      const index = owners[slotOf(key)]!;
      encodePartial(encoders[index]!, this.#reader, key, partial);
      if (encoders[index]!.sizeBytes >= PIECE_BYTES) send(index);
    });
    for (const [index, encoder] of encoders.entries()) if (encoder.sizeBytes > 0) send(index);
  }

  get #staysHere(): boolean {
    return this.targets.length === 1 && this.targets[0] instanceof ComputationStage;
  }

  #fold(key: string, value: unknown, timestamp: number): void {
    this.census.note(key);
    try {
      this.#groups.fold(this.#groups.numbers.numberOf(key), value, timestamp);
    } catch (error) {
      throw this.#errorAbout(key, value, error);
    }
    if (this.#groups.load >= this.#maxPartials) this.flush();
  }

  /** Returns where it had to stop: at a record that has no key. */
  #numberKeys(batch: SourceBatch<unknown>, from: number, to: number, keyOf: Step<string>): number {
    const { keys, packed } = batch;
    const { numbers } = this.#groups;
    if (this.#numbered.length < to) this.#numbered = new Int32Array(2 * to);
    const numbered = this.#numbered;
    let index = from;
    try {
      for (; index < to; index++) {
        const code = packed ? packed.keyCodes[index]! : -1;
        let number = packed ? numbers.ofCode(packed.codebook, code) : -1;
        if (number < 0) {
          number = numbers.numberOf(keyOf(valueIn(batch, index), keys ? keys[index]! : ""));
          if (code >= 0) numbers.noteCode(packed!.codebook, code, number);
        }
        numbered[index] = number;
        if (this.census.isDue()) this.census.sample(numbers.keys[number]!);
      }
    } catch {
      // The plain path comes to this record next, and gives the error its place.
    }
    return index;
  }

  #foldNumbered(batch: SourceBatch<unknown>, from: number, to: number): void {
    const failure = this.#groups.foldRun(this.#numbered, batch, from, to);
    if (failure === undefined) return;
    const { index, error } = failure;
    const key = this.#groups.numbers.keys[this.#numbered[index]!]!;
    throw withLocation(this.#errorAbout(key, valueIn(batch, index), error), batch.locate(index));
  }

  #errorAbout(key: string, value: unknown, error: unknown): unknown {
    return handlerError(`stage ${JSON.stringify(this.#reader)}`, key, `record ${show(value)}`, error);
  }
}
