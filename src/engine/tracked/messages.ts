import type { DeadLetter } from "../../model/computation.js";
import type { BadRecord, SourceBatch } from "../../model/source.js";
import { Decoder } from "../../state/codec/decoder.js";
import type { Encoder } from "../../state/codec/encoder.js";
import { copyValue } from "../../state/codec/plain-data.js";
import type { Anchoring, TrackedBatch } from "../tracker.js";
import type { OpenBatch } from "./open-batches.js";

type Anchor = (trees: readonly number[]) => Anchoring;

/**
 * What is kept of a polled batch until each of its messages is done. Its indexes run over the values, then the rejects.
 *
 * The values are kept encoded. A stage may change the one that it is given, which a replay must not see; and as objects
 * they would live just long enough to be moved to the old heap, which costs more than all the rest of tracking.
 */
export class Messages {
  readonly place: OpenBatch;
  readonly count: number;
  readonly sizeBytes: number;
  readonly acked: SourceBatch<unknown>["acked"];
  readonly failed: SourceBatch<unknown>["failed"];
  /** Copies, since a reader may use its arrays again. */
  readonly timestamps: Float64Array | undefined;
  readonly dues: Float64Array | undefined;
  readonly keys: readonly string[] | undefined;
  readonly rejects: readonly BadRecord[];
  /** What is sent in the place of a message that has had its last try. */
  deadLetters: Map<number, DeadLetter<unknown>> | undefined;
  unfinished: number;
  readonly #valueCount: number;
  readonly #encoded: Uint8Array;
  #decoded: readonly unknown[] | undefined;

  constructor(batch: SourceBatch<unknown>, place: OpenBatch, encoder: Encoder) {
    this.place = place;
    this.sizeBytes = batch.sizeBytes;
    this.acked = batch.acked;
    this.failed = batch.failed;
    this.timestamps = batch.timestamps && new Float64Array(batch.timestamps);
    this.dues = batch.dues && new Float64Array(batch.dues);
    this.keys = batch.keys?.slice();
    this.rejects = batch.rejects ?? [];
    this.#valueCount = batch.values.length;
    this.count = this.unfinished = this.#valueCount + this.rejects.length;
    encoder.write(batch.values);
    this.#encoded = encoder.take();
  }

  /** False for a reject or a dead letter, of which the source hears nothing. */
  isValue(index: number): boolean {
    return index < this.#valueCount && !this.deadLetters?.has(index);
  }

  /** A copy, as it came. */
  valueAt(index: number): unknown {
    this.#decoded ??= new Decoder(this.#encoded).read() as unknown[];
    return copyValue(this.#decoded[index]);
  }

  rejectAt(index: number): BadRecord | undefined {
    return this.rejects[index - this.#valueCount];
  }

  /** The first try of the messages from `from` on, one for each tree. `batch` is the one that this was made from. */
  firstTry(batch: SourceBatch<unknown>, from: number, trees: readonly number[], anchor: Anchor): TrackedBatch {
    const end = from + trees.length;
    const rejectsBefore = (index: number): number => Math.max(0, index - this.#valueCount);
    return {
      values: batch.values.slice(from, end),
      timestamps: this.timestamps?.subarray(from, end),
      dues: this.dues?.subarray(from, end),
      keys: this.keys?.slice(from, end),
      rejects: this.rejects.slice(rejectsBefore(from), rejectsBefore(end)),
      sizeBytes: this.count === 0 ? 0 : (this.sizeBytes * trees.length) / this.count,
      position: undefined,
      locate: (index) => batch.locate(from + index),
      anchoring: anchor(trees),
    };
  }
}

/** Messages of one partition that have new trees, on their way to the engine. */
export class Replays {
  #sizeBytes = 0;
  readonly #values: unknown[] = [];
  readonly #timestamps: number[] = [];
  readonly #dues: number[] = [];
  readonly #keys: string[] = [];
  readonly #trees: number[] = [];
  readonly #rejects: [tree: number, reject: BadRecord][] = [];
  readonly #deadLetters: [tree: number, letter: DeadLetter<unknown>][] = [];

  add(messages: Messages, index: number, tree: number): void {
    const { timestamps, dues, keys } = messages;
    const letter = messages.deadLetters?.get(index);
    this.#sizeBytes += messages.sizeBytes / messages.count;
    if (letter) this.#deadLetters.push([tree, copyValue(letter)]);
    else if (!messages.isValue(index)) this.#rejects.push([tree, messages.rejectAt(index)!]);
    else {
      this.#values.push(messages.valueAt(index));
      this.#trees.push(tree);
      if (timestamps) this.#timestamps.push(timestamps[index]!);
      if (timestamps) this.#dues.push((dues ?? timestamps)[index]!);
      if (keys) this.#keys.push(keys[index]!);
    }
  }

  toBatch(anchor: Anchor, locate: TrackedBatch["locate"]): TrackedBatch {
    for (const [tree] of [...this.#rejects, ...this.#deadLetters]) this.#trees.push(tree);
    return {
      values: this.#values,
      ...(this.#timestamps.length > 0 && { timestamps: this.#timestamps, dues: this.#dues }),
      ...(this.#keys.length > 0 && { keys: this.#keys }),
      rejects: this.#rejects.map(([, reject]) => reject),
      deadLetters: this.#deadLetters.map(([, letter]) => letter),
      ...{ locate, sizeBytes: this.#sizeBytes, position: undefined },
      anchoring: anchor(this.#trees),
    };
  }
}
