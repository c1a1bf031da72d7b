import { ENDED, type Progress } from "./progress.js";

/** Work that a stage has taken on and not finished: the earliest that its output can be due, or infinity. */
export type Hold = () => number;

/**
 * A stage's output watermark: the minimum of its input and of its holds. A hold is a question put to the pending
 * work itself, so there is no token to forget to release.
 */
export function advanceOutput(output: Progress, input: Progress, holds: readonly Hold[]): void {
  let held = ENDED;
  for (const hold of holds) held = Math.min(held, hold());
  // Past the last timestamp the watermark goes to the end in one step. Steps in between would depend on turn sizes,
  // and with them which timers a later stage fires before it learns of the end.
  const limit = input.watermark === ENDED && held !== ENDED ? input.highest : input.watermark;
  const watermark = Math.min(limit, held);
  if (watermark > output.watermark) output.watermark = watermark;
  output.highest = input.highest;
  // A stage that is still catching up with an idle input is not idle itself.
  output.idle = input.idle && held >= input.watermark;
}
