import type { AsyncCall, AsyncComputation, CallContext } from "../model/async-call.js";
import type { DeadLetter } from "../model/computation.js";
import { type Duration, durationMs } from "../model/duration.js";
import { invariant } from "../model/errors.js";
import { DEAD_LETTERS_OUTPUT, MAIN_OUTPUT } from "../model/topology.js";
import { checkAccessor } from "../operators/accessor.js";
import { checkName, checkStageOptions, stageMisuse } from "./stage-list.js";
import type { NodeOptions, Stream } from "./stream.js";
import type { StreamParts, WithOutputs } from "./stream-parts.js";

const MAX_CONCURRENCY = 10_000;
const LONGEST_WAIT_MS = 86_400_000;
const OPTION_NAMES = ["concurrency", "timeout", "retries", "retryDelay", "maxRetryDelay", "retryIf"];

/**
 * None of these is stored with the job, so all but `node` may change from one run to the next.
 *
 * @example
 * orders.mapAsync("charge", charge, { concurrency: 50, timeout: "5s", retries: Infinity });
 */
export interface MapAsyncOptions extends NodeOptions {
  /** The most records that each worker has in a call, or between two attempts. The default is 16. */
  readonly concurrency?: number;
  /** How long one attempt may take. The default is 30 seconds. */
  readonly timeout?: Duration;
  /** How many attempts may follow the first. The default is 5; `Infinity` never gives up. */
  readonly retries?: number;
  /** The wait before the first retry. It doubles each time, less up to half at random. The default is 100 ms. */
  readonly retryDelay?: Duration;
  /** Where the doubling stops. The default is 30 seconds, or `retryDelay` if that is longer. */
  readonly maxRetryDelay?: Duration;
  /** Whether an error is worth another attempt; by default, all are. A timeout is an error named `TimeoutError`. */
  readonly retryIf?: (error: unknown) => boolean;
}

export interface AsyncStream<In, Out, Keyed extends boolean> extends Stream<Out, Keyed> {
  /** The records whose last attempt failed. Unless something reads this, the first of them stops the run. */
  readonly deadLetters: Stream<DeadLetter<In>, Keyed>;
}

export type AsyncFunction<In, Out> = (value: In, call: CallContext) => Out | PromiseLike<Out>;

export function mapAsync(
  input: StreamParts,
  name: string,
  run: AsyncFunction<unknown, unknown>,
  options: MapAsyncOptions = {},
): WithOutputs<"deadLetters"> {
  checkName(name, "a mapAsync stage");
  checkAccessor(run, "mapAsync");
  const computation: AsyncComputation = {
    asyncCall: describeCall(name, run, options),
    processRecord: () => invariant(false, "the engine makes a mapAsync stage's calls itself"),
  };
  input.addStage(name, computation, { operator: "mapAsync" }, options);
  return Object.assign(input.outputOf(name, MAIN_OUTPUT), { deadLetters: input.outputOf(name, DEAD_LETTERS_OUTPUT) });
}

function describeCall(name: string, run: AsyncCall["run"], options: MapAsyncOptions): AsyncCall {
  const refuse = (problem: string): never => {
    throw stageMisuse(name, problem);
  };
  const waitMs = (duration: Duration, option: string): number => {
    const ms = durationMs(duration, `${option} of "${name}"`);
    return ms > 0 && ms <= LONGEST_WAIT_MS ? ms : refuse(`${option} must be from 1ms to 1d`);
  };
  checkStageOptions(name, options, OPTION_NAMES);

  const { concurrency = 16, retries = 5, retryIf = (): boolean => true } = options;
  if (!Number.isInteger(concurrency) || concurrency < 1 || concurrency > MAX_CONCURRENCY) {
    refuse(`concurrency must be a whole number from 1 to ${MAX_CONCURRENCY}`);
  }
  if (!(Number.isInteger(retries) && retries >= 0) && retries !== Number.POSITIVE_INFINITY) {
    refuse("retries must be a whole number from 0, or Infinity");
  }
  if (typeof retryIf !== "function") refuse("retryIf must be a function, like (error) => error.status >= 500");
  const timeoutMs = waitMs(options.timeout ?? "30s", "timeout");
  const retryDelayMs = waitMs(options.retryDelay ?? "100ms", "retryDelay");
  const maxRetryDelayMs = waitMs(options.maxRetryDelay ?? Math.max(30_000, retryDelayMs), "maxRetryDelay");
  if (options.retryDelay !== undefined && maxRetryDelayMs < retryDelayMs) {
    refuse("maxRetryDelay is shorter than retryDelay");
  }
  return { run, concurrency, timeoutMs, retries, retryDelayMs, maxRetryDelayMs, retryIf };
}
