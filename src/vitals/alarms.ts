import { explain } from "./explain.js";
import type { Cause } from "./explanation.js";
import type { Vitals } from "./vitals.js";
import { quoted } from "./words.js";

/** How long a stall must have lasted to be told unasked. */
const PATIENCE_MS = 10_000;
/** A stall that ends and comes back, as on a stream with lulls, is told again no sooner than this. */
const QUIET_MS = 3_600_000;
/** The operator has done the one, and has been told of the other. */
const KNOWN: readonly Cause["kind"][] = ["job-paused", "database-away"];

/** Decides, from one look at a job after another, what it should say unasked. */
export class Alarms {
  /** By subject, the stalls of the last look. */
  #stalls = new Map<string, { readonly sinceMs: number; isTold: boolean }>();
  readonly #toldAtMs = new Map<string, number>();
  /** By stage, the `maxDelay` that was last advised. */
  readonly #advisedMs = new Map<string, number>();

  review(vitals: Vitals): string[] {
    const { causes, lateness } = explain(vitals);
    // A finite run tells of its late records when it ends.
    const isLive = vitals.stages.some(({ timing }) => timing?.isFinite === false);
    // Advice is repeated only once it is well out of date, so a few times at the most.
    const advice = lateness.filter(
      ({ stage, maxDelayMs }) => isLive && maxDelayMs > 4 * (this.#advisedMs.get(stage) ?? -1),
    );
    for (const { stage, maxDelayMs } of advice) this.#advisedMs.set(stage, maxDelayMs);
    return [...this.#newStalls(causes, vitals.atMs).map(warningOf), ...advice.map(({ text }) => text)];
  }

  #newStalls(causes: readonly Cause[], atMs: number): Cause[] {
    const before = this.#stalls;
    this.#stalls = new Map();
    return causes.filter((cause) => {
      // Not by partition or shard, of which a thousand may fall silent together.
      const subject = `${cause.kind} ${cause.stage}`;
      if (!cause.isStall || KNOWN.includes(cause.kind) || this.#stalls.has(subject)) return false;
      const stall = before.get(subject) ?? { sinceMs: Math.min(cause.sinceMs ?? atMs, atMs), isTold: false };
      this.#stalls.set(subject, stall);
      const isTooSoon = atMs - (this.#toldAtMs.get(subject) ?? Number.NEGATIVE_INFINITY) < QUIET_MS;
      if (stall.isTold || isTooSoon || atMs - stall.sinceMs < PATIENCE_MS) return false;
      stall.isTold = true;
      this.#toldAtMs.set(subject, atMs);
      return true;
    });
  }
}

function warningOf({ path, problem, remedy }: Cause): string {
  return `${quoted(path[0]!)} is held up: ${problem}. ${remedy[0]!.toUpperCase()}${remedy.slice(1)} ("millrace why" tells more)`;
}
