import { isPromise } from "../engine/handler-error.js";
import { MillraceError, messageOf } from "../model/errors.js";
import type { SourceBatch, SourceStatus } from "../model/source.js";
import { copyValue } from "../state/codec/plain-data.js";
import type { Spout, StartSpout } from "./spout.js";

const MAX_BATCH_MESSAGES = 4096;
/** The pause after a `next` that emitted nothing starts at 1 ms, and doubles up to this. */
const LONGEST_PAUSE_MS = 64;
/** With this many promises of `ack` and `fail` pending, `next` is not called. */
const MAX_CALLBACKS = 4096;
/** How long a task that is stopping waits for the promises of `ack` and `fail`. */
const CLOSING_MS = 5000;

export interface SpoutPlace {
  readonly name: string;
  readonly index: number;
  readonly count: number;
  readonly resumeAfter: unknown;
  /** Shared by the spout's tasks on one shard: how many there are, and how many messages they have pending. */
  readonly team: { size: number; pendingCount: number };
}

/** One task of a user's spout: calls `next` for as much as the engine is likely to take, and makes batches of it. */
export class SpoutRunner {
  readonly #place: SpoutPlace;
  readonly #start: StartSpout<unknown, unknown>;
  readonly #wake: () => void;
  readonly #stopper = new AbortController();
  /** The promises of `ack` and `fail` that are pending. */
  readonly #callbacks = new Set<Promise<unknown>>();
  #spout: Spout<unknown> | undefined;
  #values: unknown[] = [];
  #ids: unknown[] = [];
  #emittedCount = 0;
  /** Handed to the engine, and neither acknowledged nor given up. */
  #pendingCount = 0;
  #isPolled = false;
  /** For a promise of `next`, or for a pause. */
  #isWaiting = false;
  #hasEnded = false;
  #pauseMs = 0;
  #pause: NodeJS.Timeout | undefined;
  #failure: MillraceError | undefined;

  constructor(place: SpoutPlace, start: StartSpout<unknown, unknown>, wake: () => void) {
    this.#place = place;
    this.#start = start;
    this.#wake = wake;
  }

  poll(): SourceBatch<unknown> | SourceStatus {
    this.#isPolled = true;
    this.#fill();
    this.#isPolled = false;
    if (this.#failure) throw this.#failure;
    if (this.#values.length > 0) return this.#takeBatch();
    return this.#hasEnded && this.#callbacks.size === 0 && this.#pendingCount === 0 ? "ended" : "empty";
  }

  async close(): Promise<void> {
    this.#hasEnded = true;
    clearTimeout(this.#pause);
    if (this.#callbacks.size > 0) {
      await new Promise((resolve) => {
        const timer = setTimeout(resolve, CLOSING_MS);
        void Promise.all(this.#callbacks).then(() => resolve(clearTimeout(timer)));
      });
    }
    this.#stopper.abort();
  }

  get #mayCallNext(): boolean {
    return !this.#isWaiting && !this.#hasEnded && !this.#failure && this.#callbacks.size < MAX_CALLBACKS;
  }

  /** Reads ahead in proportion to what is pending, since a message that waits here may be timing out at its queue. */
  #fill(): void {
    const { size, pendingCount } = this.#place.team;
    const wanted = Math.min(MAX_BATCH_MESSAGES, 1 + Math.floor(pendingCount / (2 * size)));
    try {
      this.#spout ??= this.#begin();
      while (this.#values.length < wanted && this.#mayCallNext) {
        const before = this.#emittedCount;
        const result = this.#spout.next();
        if (isPromise(result)) this.#await(result, before);
        else this.#pauseUnlessEmitted(before);
      }
    } catch (error) {
      this.#stop(this.#spout ? "failed in next" : "could not start", error);
    }
  }

  #begin(): Spout<unknown> {
    const { index, count, resumeAfter } = this.#place;
    const spout = this.#start({
      index,
      count,
      resumeAfter,
      signal: this.#stopper.signal,
      emit: (value, id) => this.#emit(value, id),
      end: (): void => {
        this.#hasEnded = true;
        this.#wake();
      },
    });
    if (isPromise(spout)) spout.then(undefined, () => {});
    if (typeof spout?.next === "function") return spout;
    throw new TypeError("its function must return { next() { … } }, and not a promise of it");
  }

  #emit(value: unknown, id: unknown): void {
    if (this.#hasEnded) throw new TypeError("task.emit was called after the task had ended");
    if (id === undefined) throw new TypeError("a message needs an id: task.emit(value, id)");
    const ownId = copyValue(id);
    this.#values.push(copyValue(value));
    this.#ids.push(ownId);
    this.#emittedCount++;
    if (!this.#isPolled && this.#values.length === 1) this.#wake();
  }

  #await(result: PromiseLike<unknown>, emittedBefore: number): void {
    this.#isWaiting = true;
    Promise.resolve(result).then(
      () => {
        this.#isWaiting = false;
        this.#pauseUnlessEmitted(emittedBefore);
        this.#fill();
      },
      (error: unknown) => this.#stop("failed in next", error),
    );
  }

  #pauseUnlessEmitted(emittedBefore: number): void {
    if (this.#emittedCount > emittedBefore || this.#hasEnded) {
      this.#pauseMs = 0;
      return;
    }
    this.#isWaiting = true;
    this.#pauseMs = Math.min(LONGEST_PAUSE_MS, 2 * this.#pauseMs || 1);
    this.#pause = setTimeout(() => {
      this.#isWaiting = false;
      this.#wake();
    }, this.#pauseMs);
  }

  #takeBatch(): SourceBatch<unknown> {
    const [values, ids] = [this.#values, this.#ids];
    const { name, index: task, team } = this.#place;
    const spout = this.#spout!;
    this.#values = [];
    this.#ids = [];
    this.#pendingCount += values.length;
    team.pendingCount += values.length;
    let isTracked = false;
    const acked = (index: number): void => {
      isTracked = true;
      this.#settle();
      if (spout.ack) this.#callBack("ack", () => spout.ack!(ids[index]));
    };
    return {
      values,
      sizeBytes: 0,
      position: ids.at(-1),
      acked,
      failed: (index, reason, isLastTry): void => {
        isTracked = true;
        if (isLastTry) this.#settle();
        if (spout.fail) this.#callBack("fail", () => spout.fail!(ids[index], { reason, willReplay: !isLastTry }));
      },
      committed(): void {
        if (!isTracked) for (let index = 0; index < ids.length; index++) acked(index);
      },
      locate: (index) => ({ file: `${name}, task ${task}`, line: index + 1, text: "" }),
    };
  }

  #settle(): void {
    this.#place.team.pendingCount--;
    if (--this.#pendingCount === 0 && this.#hasEnded) this.#wake();
  }

  #callBack(what: "ack" | "fail", call: () => unknown): void {
    try {
      const result = call();
      if (!isPromise(result)) return;
      const pending = Promise.resolve(result)
        .catch((error: unknown) => this.#stop(`failed in ${what}`, error))
        .then(() => {
          this.#callbacks.delete(pending);
          if (this.#hasEnded || this.#callbacks.size === MAX_CALLBACKS - 1) this.#wake();
        });
      this.#callbacks.add(pending);
    } catch (error) {
      this.#stop(`failed in ${what}`, error);
    }
  }

  #stop(what: string, cause: unknown): void {
    const { name, index } = this.#place;
    const message = `task ${index} of spout ${JSON.stringify(name)} ${what}: ${messageOf(cause)}`;
    this.#failure ??= new MillraceError("FIX_HANDLER", message, { cause });
    this.#wake();
  }
}
