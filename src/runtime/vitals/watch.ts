import { messageOf } from "../../model/errors.js";
import type { Alarms } from "../../vitals/alarms.js";
import type { JobProbe } from "../../vitals/vitals.js";

const LOOK_INTERVAL_MS = 3000;

/** Looks at a job now and then, and warns of stalls and of many late records. Returns the way to stop. */
export function watch(probe: JobProbe, warn: (message: string) => void, speaks = (): boolean => true): () => void {
  let alarms: Alarms | undefined;
  let isOver = false;
  const look = async (): Promise<void> => {
    if (speaks()) {
      alarms ??= new (await import("../../vitals/alarms.js")).Alarms();
      const vitals = await probe.vitals();
      if (!isOver) for (const warning of alarms.review(vitals)) warn(warning);
    }
    if (!isOver) timeout.refresh();
  };
  // Looking must not be what stops a job.
  const giveUp = (error: unknown): void => warn(`no longer watching for stalls: ${messageOf(error)}`);
  const timeout = setTimeout(() => look().catch(giveUp), LOOK_INTERVAL_MS).unref();
  return (): void => {
    isOver = true;
    clearTimeout(timeout);
  };
}
