import type { DeadLetter } from "../../model/computation.js";
import type { BadRecord, SourceBatch } from "../../model/source.js";
import { copyValue } from "../../state/codec/plain-data.js";
import type { Anchoring, TrackedBatch } from "../tracker.js";
import type { OpenBatch } from "./open-batches.js";

/** A polled batch, kept until each of its messages is done. Its indexes run over the values, then the rejects. */
export class Messages {
  readonly batch: SourceBatch<unknown>;
  readonly place: OpenBatch;
  readonly count: number;
  /** Copies, since a reader may use its arrays again. */
  readonly timestamps: readonly number[] | undefined;
  readonly dues: readonly number[] | undefined;
  readonly keys: readonly string[] | undefined;
  /** What is sent in the place of a message that has had its last try. */
  deadLetters: Map<number, DeadLetter<unknown>> | undefined;
  unfinished: number;

  constructor(batch: SourceBatch<unknown>, place: OpenBatch) {
    this.batch = batch;
    this.place = place;
    this.count = this.unfinished = batch.values.length + (batch.rejects?.length ?? 0);
    this.timestamps = batch.timestamps && Array.from(batch.timestamps);
    this.dues = batch.dues && Array.from(batch.dues);
    this.keys = batch.keys?.slice();
  }

  /** False for a reject or a dead letter, of which the source hears nothing. */
  isValue(index: number): boolean {
    return index < this.batch.values.length && !this.deadLetters?.has(index);
  }
}

/** Messages of one partition that have their trees, on their way to the engine. */
export class Sending {
  sizeBytes = 0;
  readonly #values: unknown[] = [];
  readonly #timestamps: number[] = [];
  readonly #dues: number[] = [];
  readonly #keys: string[] = [];
  readonly #trees: number[] = [];
  readonly #rejects: [tree: number, reject: BadRecord][] = [];
  readonly #deadLetters: [tree: number, letter: DeadLetter<unknown>][] = [];

  add(messages: Messages, index: number, tree: number): void {
    const { batch, timestamps, dues, keys } = messages;
    const letter = messages.deadLetters?.get(index);
    this.sizeBytes += batch.sizeBytes / messages.count;
    if (letter) this.#deadLetters.push([tree, copyValue(letter)]);
    else if (index >= batch.values.length) this.#rejects.push([tree, batch.rejects![index - batch.values.length]!]);
    else {
      // A stage may change the value that it is given, and a replay must not see that.
      this.#values.push(copyValue(batch.values[index]));
      this.#trees.push(tree);
      if (timestamps) this.#timestamps.push(timestamps[index]!);
      if (timestamps) this.#dues.push((dues ?? timestamps)[index]!);
      if (keys) this.#keys.push(keys[index]!);
    }
  }

  toBatch(anchoring: (trees: number[]) => Anchoring, locate: TrackedBatch["locate"], watermark?: number): TrackedBatch {
    for (const [tree] of [...this.#rejects, ...this.#deadLetters]) this.#trees.push(tree);
    return {
      values: this.#values,
      ...(this.#timestamps.length > 0 && { timestamps: this.#timestamps, dues: this.#dues }),
      ...(this.#keys.length > 0 && { keys: this.#keys }),
      rejects: this.#rejects.map(([, reject]) => reject),
      deadLetters: this.#deadLetters.map(([, letter]) => letter),
      ...{ locate, watermark, sizeBytes: this.sizeBytes, position: undefined },
      anchoring: anchoring(this.#trees),
    };
  }
}
