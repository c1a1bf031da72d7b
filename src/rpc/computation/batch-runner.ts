import { expiryTargetOf, isExpiryTag } from "../../engine/expiry.js";
import { HandlerCalls } from "../../engine/handler-calls.js";
import { readHead, stageHead } from "../../engine/head.js";
import { StageOutputs } from "../../engine/stage-outputs.js";
import { Stamp } from "../../engine/stamp.js";
import { jsonText } from "../../formats/output/json-text.js";
import type { DeadLetter } from "../../model/computation.js";
import { MillraceError, messageOf } from "../../model/errors.js";
import type {
  HandlerInput,
  HandlerOutput,
  HandlerResult,
  KeyResult,
  KeyWork,
  RemoteBatch,
  RemoteReply,
} from "../../model/remote.js";
import { type AnyComputation, DEAD_LETTERS_OUTPUT, MAIN_OUTPUT } from "../../model/topology.js";
import { StateCache } from "../../state/cache.js";
import { expire } from "../../state/collections.js";
import { KeyScope } from "../../state/key-scope.js";
import type { Store } from "../../state/store.js";
import { fromExactJsonText } from "../json-value.js";
import { KeySnapshots } from "./key-snapshots.js";
import { RecordingContext, RecordingTimers } from "./recorders.js";

const NO_STORE: Store = { get: () => undefined, commit: async () => {}, keys: async () => [], close: async () => {} };
const NO_HEAD = readHead(NO_STORE);

/** Answers one call, with the engine's own context and collections over a cache that lives as long as the call. */
export function runBatch(computation: AnyComputation, batch: RemoteBatch): RemoteReply {
  checkOptions(computation, batch);
  const runner = new BatchRunner(computation, batch);
  return { keys: batch.keys.map((work) => runner.runKey(work)) };
}

/** The job does the scheduling, so a computation that asks for more of it than the stage does would go wrong quietly. */
function checkOptions({ ordered, timersAtEnd }: AnyComputation, batch: RemoteBatch): void {
  const refuse = (option: string): never => {
    throw new MillraceError(
      "FIX_USAGE",
      `its computation has ${option}, so the stage needs remote(address, { ${option} })`,
    );
  };
  if (ordered === true && !batch.ordered) refuse("ordered: true");
  if (timersAtEnd === "discard" && !batch.discardsTimersAtEnd) refuse('timersAtEnd: "discard"');
}

class BatchRunner {
  readonly #computation: AnyComputation;
  readonly #scope: KeyScope;
  readonly #snapshots: KeySnapshots;
  readonly #timers: RecordingTimers;
  readonly #ctx: RecordingContext;
  readonly #calls: HandlerCalls;
  readonly #cause = new Stamp();
  #outputs: HandlerOutput[] = [];
  #error: HandlerResult["error"];

  constructor(computation: AnyComputation, { stage, now }: RemoteBatch) {
    const cache = new StateCache(NO_STORE, NO_HEAD.journal, Number.POSITIVE_INFINITY);
    const outputs = new StageOutputs(stageHead(NO_HEAD, stage));
    this.#computation = computation;
    this.#scope = new KeyScope(cache, stage);
    this.#snapshots = new KeySnapshots(cache, stage, this.#scope);
    this.#timers = new RecordingTimers(cache, stage, this.#scope);
    this.#ctx = new RecordingContext(this.#scope, this.#timers, outputs, computation);
    this.#calls = new HandlerCalls(stage, computation, {
      cache,
      scope: this.#scope,
      ctx: this.#ctx,
      outputs,
      budget: { spent: 0 },
    });
    this.#ctx.now = now;
    this.#ctx.onOutput = (name): void => {
      const output = name === MAIN_OUTPUT ? "" : name;
      outputs.named(name).emit ??= (_key, value, { timestamp }): void => {
        this.#outputs.push({ output, valueJson: jsonText(value), timestamp });
      };
    };
    this.#ctx.onOutput(MAIN_OUTPUT);
    // With a reader of dead letters, what a throwing handler did is undone. The job decides what becomes of it.
    outputs.named(DEAD_LETTERS_OUTPUT).emit = (_key, letter): void => {
      const { error, stack = "" } = letter as DeadLetter<unknown>;
      this.#error = { message: error.toWellFormed(), stack: stack.toWellFormed() };
    };
  }

  runKey({ key, state, watermark, inputs }: KeyWork): KeyResult {
    this.#snapshots.restore(key, state);
    this.#ctx.watermark = watermark;
    const results = inputs.map((input) => this.#runInput(key, input));
    const after = this.#snapshots.take(key);
    return { key, state: after, results, viewJson: after.length > 0 ? this.#viewJson(key) : "" };
  }

  #runInput(key: string, { valueJson, timer, timestamp, due }: HandlerInput): HandlerResult {
    this.#outputs = [];
    this.#timers.changes = [];
    this.#error = undefined;
    const cause = Object.assign(this.#cause, { timestamp, due });
    if (timer === undefined) {
      const behind = timestamp < this.#ctx.watermark;
      this.#calls.run("record", key, { key, value: fromExactJsonText(valueJson!), timestamp, due, behind }, cause);
    } else if (isExpiryTag(timer.tag)) this.#expire(key, timer.tag);
    else this.#calls.run("timer", key, timer, cause);
    return { outputs: this.#outputs, timers: this.#error ? [] : this.#timers.changes, error: this.#error };
  }

  #expire(key: string, tag: string): void {
    this.#scope.enter(key);
    this.#timers.clear(tag);
    expire(this.#scope, expiryTargetOf(tag));
    this.#scope.leave();
  }

  /** Nobody may ever look, so a view that throws must not stop the job. */
  #viewJson(key: string): string {
    const ctx = this.#ctx;
    this.#timers.changes = [];
    this.#scope.enter(key);
    try {
      return jsonText(this.#computation.view ? this.#computation.view(ctx) : ctx.state.get());
    } catch (error) {
      return jsonText({ error: `its view failed: ${messageOf(error)}` });
    } finally {
      ctx.producedLength = 0;
      this.#scope.leave();
    }
  }
}
