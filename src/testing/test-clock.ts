import type { CallWait } from "../engine/clock.js";
import { ManualClock } from "./manual-clock.js";

/**
 * A test that awaits a step cannot move the clock meanwhile. So a call to the outside, which takes real time, also
 * times out in real time, and is retried at once.
 */
export class TestClock extends ManualClock {
  override after(delayMs: number, callback: () => void, wait?: CallWait): () => void {
    if (wait === undefined) return super.after(delayMs, callback);
    const cancel = (): void => {
      cancelManual();
      clearTimeout(timeout);
    };
    const ring = (): void => {
      cancel();
      callback();
    };
    const cancelManual = super.after(delayMs, ring);
    const timeout = setTimeout(ring, wait === "deadline" ? delayMs : 0);
    return cancel;
  }
}
