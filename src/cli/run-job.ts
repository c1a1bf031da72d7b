import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Topology } from "../model/topology.js";
import { MANIFEST_FILE } from "../runtime/manifest.js";
import type { JobReport } from "../runtime/report.js";
import type { RunOptions } from "../runtime/run-options.js";
import { signalStatus } from "./exit.js";
import type { JobFlags } from "./flags.js";
import { ProgressMeter } from "./progress-meter.js";
import { StatusLine } from "./status-line.js";

export interface Runnable {
  topology(): Topology;
  run(options?: RunOptions): Promise<JobReport>;
}

export interface Presentation {
  /** A live job has no end, so a signal is the normal way to stop it. */
  readonly live: boolean;
  /** Without event time the watermark is only the wall clock, and not worth showing. */
  readonly eventTime: boolean;
  summarise(report: JobReport): string[];
}

/** npm passes on a Ctrl-C that the terminal has already sent us, so one key press can arrive twice. */
const SIGNAL_ECHO_MS = 200;

/** Runs a pipeline in the foreground: progress, a clean stop on a signal, then the summary. */
export async function runJob(app: Runnable, flags: JobFlags, presentation: Presentation): Promise<void> {
  const terminal = process.stderr.isTTY && process.env.TERM !== "dumb";
  const status = terminal ? new StatusLine(process.stderr, process.stdout) : undefined;
  const meter = new ProgressMeter(presentation.eventTime);
  const resumed = flags.state !== undefined && existsSync(join(flags.state, MANIFEST_FILE));
  const signal = abortOnSignals();
  const report = await app
    .run({
      state: flags.state,
      signal,
      onProgress: status && ((progress) => status.show(meter.describe(progress, performance.now()))),
      onWarning: (message) => process.stderr.write(`millrace: ${message}\n`),
    })
    .finally(() => status?.close());

  const lines = presentation.summarise(report);
  if (resumed) lines.push(`These counts include earlier runs on ${flags.state}.`);
  lines.push(...whatNext(report, flags, presentation.live));
  process.stderr.write(`${lines.join("\n")}\n`);
  if (report.status === "stopped" && !presentation.live) process.exitCode = signalStatus(signal.reason);
}

/** The first SIGINT or SIGTERM aborts, with its name as the reason. A second exits, which is as safe as a crash. */
function abortOnSignals(): AbortSignal {
  const controller = new AbortController();
  let abortedAtMs = Number.POSITIVE_INFINITY;
  const onSignal = (name: NodeJS.Signals): void => {
    if (performance.now() - abortedAtMs > SIGNAL_ECHO_MS) process.exit(signalStatus(name));
    abortedAtMs = Math.min(abortedAtMs, performance.now());
    controller.abort(name);
  };
  process.on("SIGINT", onSignal).on("SIGTERM", onSignal);
  return controller.signal;
}

function whatNext({ status }: JobReport, { state }: JobFlags, live: boolean): string[] {
  if (status === "finished") return [];
  const stopped = status === "paused" ? "Paused with windows open" : live ? "Stopped" : "Stopped before the end";
  if (state === undefined) return [`${stopped}. What was still open is discarded; with --state DIR a run can resume.`];
  return [`${stopped}. Run the same command again to resume from ${state}.`];
}
