import type { DeadLetter } from "../model/computation.js";
import { messageOf } from "../model/errors.js";
import type { KeyedRecord, Timer } from "../model/record.js";
import { type AnyComputation, DEAD_LETTERS_OUTPUT } from "../model/topology.js";
import type { StateCache } from "../state/cache.js";
import { copyValue } from "../state/codec/plain-data.js";
import type { KeyScope } from "../state/key-scope.js";
import type { Budget } from "./budget.js";
import type { HandlerContext } from "./context.js";
import { Floors } from "./floors.js";
import { handlerError, isUsersError, refusePromise, show } from "./handler-error.js";
import type { Sampler } from "./host.js";
import type { Output, StageOutputs } from "./stage-outputs.js";
import { childBranch, Stamp } from "./stamp.js";

/** Which of a computation's functions to call, and so what the input is. */
export type Call = "record" | "timer" | "partial" | "closing" | "ordered";

type Spending = Pick<Budget, "spent">;

export const DEAD_LETTER = Symbol("dead letter");

/** Calls a computation's functions, and deals with what they produce or throw. */
export class HandlerCalls {
  readonly #stage: string;
  readonly #computation: AnyComputation;
  readonly #cache: StateCache;
  readonly #scope: KeyScope;
  readonly #ctx: HandlerContext;
  readonly #outputs: StageOutputs;
  readonly #budget: Spending;
  readonly #floors: Floors;
  readonly #sampler: Sampler | undefined;
  readonly #deadLetters: Output;
  readonly #stamp = new Stamp();

  constructor(
    stage: string,
    computation: AnyComputation,
    parts: {
      cache: StateCache;
      scope: KeyScope;
      ctx: HandlerContext;
      outputs: StageOutputs;
      budget: Spending;
      floors?: Floors;
      sampler?: Sampler | undefined;
    },
  ) {
    this.#stage = stage;
    this.#computation = computation;
    this.#cache = parts.cache;
    this.#scope = parts.scope;
    this.#ctx = parts.ctx;
    this.#outputs = parts.outputs;
    this.#budget = parts.budget;
    this.#floors = parts.floors ?? new Floors([]);
    this.#sampler = parts.sampler;
    this.#deadLetters = parts.outputs.named(DEAD_LETTERS_OUTPUT);
  }

  /** Returns what the function did, or `DEAD_LETTER` if it threw and its input became one. */
  run(call: Call, key: string, input: unknown, cause: Stamp): unknown {
    const ctx = this.#ctx;
    ctx.cause.stamp = cause;
    ctx.cause.isTimer = call === "timer";
    const result =
      this.#floors.all.length === 0 ? this.#attempt(call, key, input) : this.#attemptAtFloor(call, key, input);
    if (ctx.producedLength > 0) this.#emitProduced(key, cause);
    return result;
  }

  #attempt(call: Call, key: string, input: unknown): unknown {
    return this.#deadLetters.emit ? this.#callOrUndo(call, key, input) : this.#callOrStop(call, key, input);
  }

  #attemptAtFloor(call: Call, key: string, input: unknown): unknown {
    const { watermark } = this.#ctx;
    this.#ctx.watermark = this.#floors.clockOf(key, watermark);
    const result = this.#attempt(call, key, input);
    this.#ctx.watermark = watermark;
    return result;
  }

  #call(call: Call, key: string, input: unknown): unknown {
    const isSampled = this.#sampler?.beginCall();
    const computation = this.#computation;
    const ctx = this.#ctx;
    this.#scope.enter(key);
    let result: unknown;
    if (call === "record") result = computation.processRecord(ctx, input as KeyedRecord<unknown>);
    else if (call === "ordered") result = (computation.ordered as (...args: unknown[]) => boolean)(ctx, input);
    else if (call === "partial") result = computation.combiner!.absorb(ctx, ...(input as [unknown, number]));
    else if (call === "closing") result = computation.combiner!.closing!.close(ctx, ...(input as [unknown, number]));
    else if (computation.processTimer) result = computation.processTimer(ctx, input as Timer);
    else throw new TypeError("it set a timer, but has no processTimer");
    if (typeof result === "object") refusePromise(result);
    this.#scope.leave();
    if (isSampled) this.#sampler!.endCall(this.#stage, key);
    return result;
  }

  #callOrStop(call: Call, key: string, input: unknown): unknown {
    try {
      return this.#call(call, key, input);
    } catch (error) {
      const subject = call === "record" || call === "ordered" ? describeRecord(input) : `${call} ${show(input)}`;
      throw handlerError(`stage ${JSON.stringify(this.#stage)}`, key, subject, error);
    }
  }

  #callOrUndo(call: Call, key: string, input: unknown): unknown {
    const ctx = this.#ctx;
    const subject =
      call === "timer" ? { timer: input as Timer } : { value: copyValue((input as KeyedRecord<unknown>).value) };
    try {
      return this.#cache.atomically(() => this.#call(call, key, input));
    } catch (error) {
      if (!isUsersError(error)) throw error;
      const stack = error instanceof Error ? error.stack : undefined;
      const place = { stage: this.#stage, key, timestamp: ctx.cause.stamp.timestamp };
      const letter: DeadLetter<unknown> = { ...place, ...subject, error: messageOf(error), stack };
      ctx.producedLength = 0;
      this.#scope.enter(key);
      ctx.produceTo(DEAD_LETTERS_OUTPUT, letter);
      this.#scope.leave();
      return DEAD_LETTER;
    }
  }

  #emitProduced(key: string, cause: Stamp): void {
    const { produced, producedLength } = this.#ctx;
    const stamp = this.#stamp;
    const earliestDue = Math.max(cause.due, this.#outputs.progress.watermark);
    this.#ctx.producedLength = 0;
    // The cause has paid for one.
    this.#budget.spent += producedLength / 3 - 1;
    stamp.partition = cause.partition;
    stamp.position = cause.position;
    for (let i = 0; i < producedLength; i += 3) {
      const output = produced[i] as Output;
      output.count++;
      if (output.samplesWanted > 0) this.#outputs.sample(output, key, produced[i + 1], produced[i + 2] as number);
      if (!output.emit) continue;
      stamp.timestamp = produced[i + 2] as number;
      stamp.due = Math.max(stamp.timestamp, earliestDue);
      stamp.branch = childBranch(cause.branch, i / 3);
      output.emit(key, produced[i + 1], stamp);
    }
  }
}

function describeRecord(input: unknown): string {
  const { value, timestamp } = input as KeyedRecord<unknown>;
  return `record ${show(value)} of ${new Date(timestamp).toISOString()}`;
}
