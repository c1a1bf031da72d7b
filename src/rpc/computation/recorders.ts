import { HandlerContext } from "../../engine/context.js";
import { isExpiryTag } from "../../engine/expiry.js";
import type { ProduceOptions } from "../../model/computation.js";
import type { TimeDomain } from "../../model/record.js";
import type { TimerChange } from "../../model/remote.js";
import { type TimerCause, Timers } from "../../timers/timers.js";

/** Notes changes to timers, for the job to make. Expiries are also kept here, since state asks which it has. */
export class RecordingTimers extends Timers {
  changes: TimerChange[] = [];

  override set(tag: string, time: number, domain: TimeDomain, cause: TimerCause): void {
    if (isExpiryTag(tag)) super.set(tag, time, domain, cause);
    this.changes.push({ tag: sendable(tag, "a timer's tag"), time, domain, clear: false });
  }

  override clear(tag: string): void {
    super.clear(tag);
    this.changes.push({ tag: sendable(tag, "a timer's tag"), time: 0, domain: "event", clear: true });
  }
}

/** A service does not know which outputs the job reads, so it learns of each from the handler that uses it. */
export class RecordingContext extends HandlerContext {
  onOutput: (name: string) => void = () => {};

  override produceTo(output: string, value: unknown, options?: ProduceOptions): void {
    this.onOutput(sendable(output, "an output's name"));
    super.produceTo(output, value, options);
  }
}

function sendable(text: string, what: string): string {
  if (text.isWellFormed()) return text;
  throw new TypeError(`${what} has a lone surrogate, which a service cannot send`);
}
