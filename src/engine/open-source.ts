import { MillraceError } from "../model/errors.js";
import type { SourceContext, SourceReader } from "../model/source.js";
import type { SourceStage } from "../model/topology.js";

/**
 * Undefined for a backfill's history that has ended and has since grown or gone. Any other finished source refuses
 * that, but here it would keep a live job from restarting over files that it has no more use for.
 */
export async function openSource(
  { name, source, span }: SourceStage,
  context: SourceContext,
): Promise<SourceReader<unknown> | undefined> {
  try {
    return await source.open(context);
  } catch (error) {
    const isSpentHistory = context.finished && Number.isFinite(span?.untilMs);
    if (!isSpentHistory || !MillraceError.is(error) || !["FIX_INPUT", "USE_OTHER_STATE"].includes(error.code))
      throw error;
    context.warn(`the input of "${name}" has changed since it was read to its end; history is not read again`);
    return undefined;
  }
}

/** History cannot hold what has not happened, so a cutover that is still to come would leave a gap. */
export function checkCutover({ name, span }: SourceStage, nowMs: number): void {
  if (span === undefined || span.fromMs <= nowMs) return;
  const problem = `the cutover of "${name}", ${new Date(span.fromMs).toISOString()}, is in the future`;
  throw new MillraceError("FIX_USAGE", `${problem}; choose a time up to which the history is complete`);
}
