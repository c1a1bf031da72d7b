import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Topology } from "../model/topology.js";
import { MANIFEST_FILE } from "../runtime/folder/folder-layout.js";
import type { JobReport } from "../runtime/report.js";
import type { RunOptions } from "../runtime/run-options.js";
import { UpgradeRefusal } from "../runtime/upgrade/refusal.js";
import { signalStatus } from "./exit.js";
import type { JobFlags } from "./job-flags.js";
import { logger } from "./logger.js";
import { ProgressMeter } from "./progress-meter.js";
import { type Runnable, underGuarantee } from "./runnable.js";
import { securityFrom } from "./security-flags.js";
import { StatusLine, wantsStatusLine } from "./status-line.js";
import { summariseStages } from "./summary.js";
import type { InWorkers, Runner } from "./workers.js";

export interface Presentation {
  /** A live job has no end, so a signal is the normal way to stop it. */
  readonly live: boolean;
  /** Without event time the watermark is only the wall clock, and not worth showing. */
  readonly eventTime: boolean;
  /** The user wrote the pipeline, and so can be told to edit it. */
  readonly hasCode?: boolean;
  /** Results are written by other processes. */
  readonly printsElsewhere?: boolean;
  summarise(report: JobReport): string[];
}

/** npm passes on a Ctrl-C that the terminal has already sent us, so one key press can arrive twice. */
const SIGNAL_ECHO_MS = 200;

/** How to show a pipeline that the user wrote. */
export function presentationOf(topology: Topology): Presentation {
  const sources = topology.stages.flatMap((stage) => (stage.kind === "source" ? [stage.source] : []));
  return {
    live: sources.some((source) => !source.finite),
    eventTime: sources.some((source) => source.timing.eventTime),
    hasCode: true,
    summarise: summariseStages,
  };
}

/** Runs a whole pipeline, in workers or else in this process. */
export function runPipeline(
  built: Runnable,
  inWorkers: InWorkers,
  flags: JobFlags,
  shown: Presentation,
): Promise<void> {
  const app = underGuarantee(built, flags.guarantee);
  logger.identify({ pipeline: app.topology().name, worker: flags.workerName });
  const run = inWorkers(app);
  return run
    ? runJob(run, flags, { ...shown, printsElsewhere: true })
    : runJob((options) => app.run(options), flags, shown);
}

/** Runs a job in the foreground: progress, a clean stop on a signal, then the summary. */
export async function runJob(run: Runner, flags: JobFlags, presentation: Presentation): Promise<void> {
  const status = wantsStatusLine() ? new StatusLine(process.stderr, process.stdout) : undefined;
  const meter = new ProgressMeter(presentation.eventTime);
  const showProgress = (progress: JobReport): void => {
    if (presentation.printsElsewhere && hasResults(progress)) status?.noteUnseenResults();
    status?.show(meter.describe(progress, performance.now()));
  };
  const resumed = flags.state !== undefined && existsSync(join(flags.state, MANIFEST_FILE));
  const signal = abortOnSignals();
  const report = await runWatched(run, {
    console: flags.console,
    onConsole: (url) => logger.info([`console at ${url}`], { url }),
    state: flags.state,
    listen: flags.listen,
    security: securityFrom(flags),
    signal,
    onListening: (address): void => {
      if (flags.cluster !== undefined) logger.identify({ worker: flags.workerName ?? address });
      logger.info([`listening on ${address}`], { address });
    },
    onProgress: status && showProgress,
    onWarning: logger.warn,
  })
    .catch((error: unknown) => {
      throw error instanceof UpgradeRefusal && !presentation.hasCode ? error.withoutCode() : error;
    })
    .finally(() => status?.close());

  if (flags.cluster !== undefined && report.status === "stopped") {
    logger.info(["This worker has left. The job goes on in the others, or when one is started again."]);
    return;
  }
  const lines = presentation.summarise(report);
  if (resumed) lines.push(`These counts include earlier runs on ${flags.state}.`);
  lines.push(...whatNext(report, flags, presentation.live));
  logger.info(lines, { status: report.status, stages: report.stages });
  if (report.status === "stopped" && !presentation.live) process.exitCode = signalStatus(signal.reason);
}

async function runWatched(run: Runner, options: RunOptions): Promise<JobReport> {
  if (options.console === undefined) return run(options);
  return (await import("../runtime/with-console.js")).withConsole(options, run);
}

function hasResults({ stages }: JobReport): boolean {
  return Object.values(stages).some(({ kind, received }) => kind === "sink" && received > 0);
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

function whatNext({ status }: JobReport, flags: JobFlags, live: boolean): string[] {
  const state = flags.cluster === undefined ? flags.state : "the cluster's database";
  if (status === "finished") return [];
  const stopped = status === "paused" ? "Paused with windows open" : live ? "Stopped" : "Stopped before the end";
  if (state === undefined) return [`${stopped}. What was still open is discarded; with --state DIR a run can resume.`];
  return [`${stopped}. Run the same command again to resume from ${state}.`];
}
