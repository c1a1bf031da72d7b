import type { AnchorTuples, EmitOptions } from "../../model/bolt.js";
import type { DeadLetter } from "../../model/computation.js";
import { messageOf } from "../../model/errors.js";
import { DEAD_LETTERS_OUTPUT } from "../../model/topology.js";
import { copyValue } from "../../state/codec/plain-data.js";
import { ENDED } from "../../watermark/progress.js";
import { handlerError, show } from "../handler-error.js";
import type { Host } from "../host.js";
import { sparingWarnings } from "../sparing-warnings.js";
import type { Output, StageOutputs } from "../stage-outputs.js";
import { Stamp } from "../stamp.js";
import { HeldTuple } from "./held-tuple.js";

/** With this many effects undelivered, no task begins another tuple. */
const MAX_EFFECTS = 16_384;

const ACK = Symbol("ack");
const FAIL = Symbol("fail");
const EFFECT_WIDTH = 4;

type Parents = HeldTuple | readonly HeldTuple[];

/**
 * What a bolt's tasks have done, in order, until the engine takes it. Tasks act at any time, but output may leave only
 * within a turn, and a task must not be able to catch the error of a later stage.
 */
export class Collector {
  /** The engine is running the bolt, and will `deliver` unasked. */
  isAttended = false;
  /** How many tuples are neither acknowledged nor failed. */
  openCount = 0;
  readonly #host: Host;
  readonly #name: string;
  readonly #outputs: StageOutputs;
  readonly #stamp = new Stamp();
  /** Flat: an output, `ACK` or `FAIL`; the tuples concerned; the value or error; the key. */
  readonly #effects: unknown[] = [];
  #length = 0;
  readonly #warnSparingly: (message: () => string) => void;

  constructor(host: Host, name: string, outputs: StageOutputs) {
    this.#host = host;
    this.#warnSparingly = sparingWarnings(host);
    this.#name = name;
    this.#outputs = outputs;
    this.#stamp.partition = `\uffff${name}@${host.name}`;
  }

  get isEmpty(): boolean {
    return this.#length === 0;
  }

  get isFull(): boolean {
    return this.#length >= MAX_EFFECTS * EFFECT_WIDTH;
  }

  emit(output: Output, anchors: AnchorTuples, value: unknown, options: EmitOptions | undefined): void {
    const parents = Array.isArray(anchors) ? anchors.map(checkedAnchor) : checkedAnchor(anchors);
    // The `direct` grouping finds the task in the key.
    const key = options?.task === undefined ? "" : String(options.task);
    if (this.#outputs.progress.watermark !== ENDED) this.#add(output, parents, output.emit && copyValue(value), key);
    else this.#warn(`emitted ${show(value)} after its input had ended and its last tick; that is left out`);
  }

  ack(tuple: HeldTuple): void {
    if (this.#settle(tuple, "acked") && tuple.claim) this.#add(ACK, tuple, undefined, "");
  }

  fail(tuple: HeldTuple, error: unknown, status: "failed" | "expired"): void {
    if (this.#settle(tuple, status)) this.#add(FAIL, tuple, error, "");
  }

  wake(): void {
    if (!this.isAttended) this.#host.wake();
  }

  /** Precondition: a turn is open. */
  deliver(): void {
    const effects = this.#effects;
    const { tracker, budget } = this.#host;
    const outer = tracker?.anchors;
    for (let at = 0; at < this.#length; at += EFFECT_WIDTH) {
      const effect = effects[at] as Output | typeof ACK | typeof FAIL;
      const parents = effects[at + 1] as Parents;
      const value = effects[at + 2];
      effects[at + 1] = effects[at + 2] = undefined;
      if (effect === ACK) tracker!.release((parents as HeldTuple).claim);
      else if (effect === FAIL) this.#report(parents as HeldTuple, value);
      else this.#send(effect, parents, value, effects[at + 3] as string);
    }
    // Within the call that brought a tuple, that has paid for one.
    budget.spent += this.#length / EFFECT_WIDTH - (this.isAttended && this.#length > 0 ? 1 : 0);
    this.#length = 0;
    if (tracker) tracker.anchors = outer!;
  }

  #settle(tuple: HeldTuple, status: HeldTuple["status"]): boolean {
    if (tuple.status !== "open") return false;
    tuple.status = status;
    this.openCount--;
    this.wake();
    return true;
  }

  #add(effect: Output | symbol, parents: Parents, value: unknown, key: string): void {
    const effects = this.#effects;
    const at = this.#length;
    effects[at] = effect;
    effects[at + 1] = parents;
    effects[at + 2] = value;
    effects[at + 3] = key;
    this.#length = at + EFFECT_WIDTH;
    if (at === 0) this.wake();
  }

  #send(output: Output, parents: Parents, value: unknown, key: string): void {
    output.count++;
    if (!output.emit) return;
    const { tracker } = this.#host;
    const stamp = this.#stamp;
    if (parents instanceof HeldTuple) {
      stamp.timestamp = parents.timestamp;
      if (tracker) tracker.anchors = parents.anchors;
    } else {
      stamp.timestamp = parents.length === 0 ? this.#host.budget.now : parents.reduce(latest, -ENDED);
      if (tracker) tracker.anchors = parents.flatMap(({ anchors }) => anchors);
    }
    stamp.due = Math.max(stamp.timestamp, this.#outputs.progress.watermark);
    stamp.position++;
    // Its key is only the address of a task.
    if (output.samplesWanted > 0) this.#outputs.sample(output, "", value, stamp.timestamp);
    output.emit(key, value, stamp);
  }

  /** A tuple that no spout would replay is a dead letter at once. */
  #report(tuple: HeldTuple, error: unknown): void {
    const { claim, value, timestamp } = tuple;
    const where = `bolt ${JSON.stringify(this.#name)}`;
    if (claim) {
      if (tuple.status === "failed") this.#warn(`failed on ${show(value)}: ${messageOf(error)}; its spout is told`);
      this.#host.tracker!.fail(claim, `${where}: ${messageOf(error)}`);
      return;
    }
    const deadLetters = this.#outputs.named(DEAD_LETTERS_OUTPUT);
    if (!deadLetters.emit) {
      const wayOut = "nothing can replay it; reading the bolt's .deadLetters sets such tuples aside";
      throw handlerError(where, "", `tuple ${show(value)} (${wayOut})`, error);
    }
    const stack = error instanceof Error ? error.stack : undefined;
    const letter: DeadLetter<unknown> = {
      stage: this.#name,
      key: "",
      timestamp,
      value,
      error: messageOf(error),
      stack,
    };
    this.#send(deadLetters, tuple, copyValue(letter), "");
  }

  #warn(what: string): void {
    this.#warnSparingly(() => `bolt ${JSON.stringify(this.#name)} ${what} (this is said at most once a minute)`);
  }
}

export function checkedTuple(tuple: unknown, advice: string): HeldTuple {
  if (tuple instanceof HeldTuple) return tuple;
  throw new TypeError(`${show(tuple)} is not a tuple that execute was given; ${advice}`);
}

function checkedAnchor(anchor: unknown): HeldTuple {
  const tuple = checkedTuple(anchor, "write task.emit(tuple, value), or task.emit([], value) for no anchor");
  if (tuple.status === "open" || tuple.status === "expired") return tuple;
  const advice = 'emit first; to keep a tuple after execute, return a promise or give the bolt { ack: "manual" }';
  throw new TypeError(`the anchor ${show(tuple.value)} has already been ${tuple.status}; ${advice}`);
}

function latest(time: number, { timestamp }: HeldTuple): number {
  return Math.max(time, timestamp);
}
