import { MAX_TASKS } from "../engine/bolts/task-keys.js";
import type { BoltPlan } from "../model/bolt.js";
import { type Duration, durationMs } from "../model/duration.js";
import type { ReplayPolicy } from "../model/guarantee.js";
import { checkOptionNames, misuse } from "../model/options.js";
import type { NodeOptions } from "../pipeline/stream.js";

const LONGEST_WAIT_MS = 86_400_000;
const MAX_CONCURRENCY = 10_000;
const MAX_RETRIES = 1_000_000;
const MAX_PENDING = 10_000_000;

/**
 * All but `guarantee` may change from one run to the next.
 *
 * @example
 * const app = topology("orders", { timeout: "10s", retries: 4 });
 */
export interface TopologyOptions {
  /** The default is `"at-least-once"`. */
  readonly guarantee?: "at-least-once" | "at-most-once";
  /** A message whose tuples are not all acknowledged after this long has failed. The default is 30 seconds. */
  readonly timeout?: Duration;
  /** How often a message is replayed before it is a dead letter. The default is 9; `Infinity` never gives up. */
  readonly retries?: number;
  /** The wait before the first replay. It doubles each time, less up to half at random. The default is 100 ms. */
  readonly retryDelay?: Duration;
  /** Where the doubling stops. The default is 10 seconds, or `retryDelay` if that is longer. */
  readonly maxRetryDelay?: Duration;
  /** The least that the cap on one spout's pending messages, on each worker, may be. The default is 32. */
  readonly minPending?: number;
  /** The most. The default is 1,000,000. */
  readonly maxPending?: number;
}

/**
 * @example
 * app.spout("jobs", jobSpout, { tasks: 4 });
 */
export interface SpoutOptions extends NodeOptions {
  /** How many copies run, spread over the workers. The default is 1. It is stored with the job. */
  readonly tasks?: number;
}

/**
 * @example
 * orders.shuffle().bolt("save", save, { tasks: 4, concurrency: 16 });
 */
export interface BoltOptions extends SpoutOptions {
  /** With `"auto"`, the default, a tuple is acknowledged when `execute` has returned or its promise has resolved. */
  readonly ack?: "auto" | "manual";
  /** How many promises of `execute` each task may have pending. The default is 1, which keeps its tuples in order. */
  readonly concurrency?: number;
  /** How often the bolt's `tick` runs. */
  readonly tick?: Duration;
}

export function replayPolicyOf(name: string, options: TopologyOptions): ReplayPolicy {
  const check = new Checks(`topology "${name}"`);
  check.names(options, ["guarantee", "timeout", "retries", "retryDelay", "maxRetryDelay", "minPending", "maxPending"]);
  if ((options.guarantee as string) === "exactly-once") {
    check.refuse('the effects of a bolt cannot be undone, so it cannot be "exactly-once"; a pipeline can');
  }
  const { retries = 9, maxPending = Math.max(1_000_000, Number(options.minPending) || 0) } = options;
  const { minPending = Math.min(32, maxPending) } = options;
  if (retries !== Number.POSITIVE_INFINITY) check.count(retries, "retries", MAX_RETRIES, 0);
  if (options.maxPending !== undefined) check.count(maxPending, "maxPending", MAX_PENDING);
  check.count(minPending, "minPending", Math.min(maxPending, MAX_PENDING));
  const timeoutMs = check.waitMs(options.timeout ?? "30s", "timeout");
  const longestMs =
    options.maxRetryDelay === undefined ? undefined : check.waitMs(options.maxRetryDelay, "maxRetryDelay");
  const retryDelayMs = check.waitMs(options.retryDelay ?? Math.min(100, longestMs ?? 100), "retryDelay");
  const maxRetryDelayMs = longestMs ?? Math.max(10_000, retryDelayMs);
  if (maxRetryDelayMs < retryDelayMs) check.refuse("maxRetryDelay is shorter than retryDelay");
  return { timeoutMs, maxTries: retries + 1, retryDelayMs, maxRetryDelayMs, minPending, maxPending };
}

export function spoutTasksOf(name: string, options: SpoutOptions): number {
  const check = new Checks(`spout "${name}"`);
  check.names(options, ["tasks", "node"]);
  return check.count(options.tasks ?? 1, "tasks", MAX_TASKS);
}

export function boltSettingsOf(name: string, options: BoltOptions): Omit<BoltPlan, "inputs" | "timeoutMs" | "start"> {
  const check = new Checks(`bolt "${name}"`);
  check.names(options, ["tasks", "ack", "concurrency", "tick", "node"]);
  const { tasks = 1, ack = "auto", concurrency = 1, tick } = options;
  if (ack !== "auto" && ack !== "manual") check.refuse('ack is "auto" or "manual"');
  return {
    tasks: check.count(tasks, "tasks", MAX_TASKS),
    acksItself: ack === "manual",
    concurrency: check.count(concurrency, "concurrency", MAX_CONCURRENCY),
    tickMs: tick === undefined ? Number.POSITIVE_INFINITY : check.waitMs(tick, "tick"),
  };
}

class Checks {
  constructor(private readonly owner: string) {}

  names(options: object, known: readonly string[]): void {
    checkOptionNames(this.owner, options, known);
  }

  count(value: number, option: string, most: number, least = 1): number {
    if (Number.isInteger(value) && value >= least && value <= most) return value;
    return this.refuse(`${option} must be a whole number from ${least} to ${most}`);
  }

  waitMs(duration: Duration, option: string): number {
    const ms = durationMs(duration, `${option} of ${this.owner}`);
    return ms > 0 && ms <= LONGEST_WAIT_MS ? ms : this.refuse(`${option} must be from 1ms to 1d`);
  }

  refuse(problem: string): never {
    throw misuse(this.owner, problem);
  }
}
