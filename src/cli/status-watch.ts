import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../model/errors.js";
import { oneLine } from "../model/one-line.js";
import { describeJob, jobVitals } from "../rpc/status/client.js";
import type { JobSummary } from "../rpc/status/protocol.js";
import { explain } from "../vitals/explain.js";
import type { Vitals } from "../vitals/vitals.js";
import { callJob, type JobAddressFlags } from "./job-address.js";
import { logger } from "./logger.js";
import { print } from "./print.js";
import { statusJson, statusTables } from "./status-tables.js";
import { stopSignal } from "./stop-signal.js";

const INTERVAL_MS = 1000;
const CLEAR_SCREEN = "\x1b[H\x1b[J";

/** Shows the status every second, until a signal or until nobody reads. A job that is away is waited for. */
export async function watchStatus(flags: JobAddressFlags & { readonly json?: boolean }): Promise<void> {
  const signal = stopSignal();
  const redraws = process.stdout.isTTY && process.env.TERM !== "dumb";
  let earlier: Vitals | undefined;

  // Found afresh each time, since a job that is started again may have another address.
  const nextFrame = (): Promise<string> =>
    callJob(flags, async (connections, address) => {
      const summary = await describeJob(connections, address);
      if (flags.json) return `${statusJson(summary)}\n`;
      const vitals = await jobVitals(connections, address);
      const text = watchFrame(summary, vitals, earlier);
      earlier = vitals;
      return redraws ? `${CLEAR_SCREEN}${text}\n` : `${text}\n\n`;
    });

  let frame: string | undefined = await nextFrame();
  while (frame === undefined || (await print(frame))) {
    await sleep(INTERVAL_MS, undefined, { signal }).catch(() => {});
    if (signal.aborted) return;
    const wasAway: boolean = frame === undefined;
    frame = await nextFrame().catch((error: unknown) => {
      if (!wasAway) logger.warn(`waiting for the job: ${messageOf(error)}`);
      return undefined;
    });
  }
}

/** The tables of `status`, with the rates since an earlier reading, and the cause of any stall. */
export function watchFrame(summary: JobSummary, now: Vitals, earlier: Vitals | undefined): string {
  const stalls = explain(now).causes.filter(({ isStall }) => isStall);
  return [
    statusTables(summary, earlier ? ratesBetween(earlier, now) : new Map()),
    ...stalls.map(({ problem, remedy }) => `Stalled: ${oneLine(problem)}\n  ${oneLine(remedy)}`),
  ].join("\n\n");
}

/** Records a second, for each stage that was counted in full both times. */
function ratesBetween(earlier: Vitals, now: Vitals): Map<string, number> {
  const seconds = (now.atMs - earlier.atMs) / 1000;
  const rates = new Map<string, number>();
  for (const { name, received, isPartial } of now.stages) {
    const before = earlier.stages.find((stage) => stage.name === name);
    if (!before || before.isPartial || isPartial || before.received > received || seconds <= 0) continue;
    rates.set(name, (received - before.received) / seconds);
  }
  return rates;
}
