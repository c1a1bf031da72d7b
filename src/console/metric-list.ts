// Every label is bounded by the pipeline's shape and its number of shards. Keys and partitions are data, and are none.
import { MAX_TIME } from "../model/record.js";
import type { Trouble } from "../model/trouble.js";
import type { Histogram } from "../vitals/histogram.js";
import type { ShardReading, StageReading } from "../vitals/shard-vitals.js";
import type { ShardVitals, Vitals, WorkerVitals } from "../vitals/vitals.js";
import type { Family, Sample } from "./exposition.js";

/** One value, or several with further labels. Undefined where the metric does not apply. */
type Values = number | boolean | Histogram | readonly Sample[] | undefined;

export interface Metric<Subject> extends Family {
  read(subject: Subject, nowMs: number): Values;
}

export const READY: Family = {
  name: "millrace_ready",
  type: "gauge",
  help: "1 if this process can take calls, as /readyz says.",
};

export const JOB_METRICS: readonly Metric<Vitals>[] = [
  gauge("job_info", "Always 1. Its labels describe the job.", ({ guarantee }) => [[{ guarantee }, 1]]),
  gauge(
    "job_shards",
    "Shards that the whole job has.",
    ({ stages }) => new Set(stages.flatMap(({ shards }) => shards)).size,
  ),
  gauge("cluster_paused", "1 if the cluster's job is paused.", ({ cluster }) => cluster?.isPaused),
  gauge(
    "cluster_database_outage_seconds",
    "How long this worker has not reached its database.",
    ({ cluster }, nowMs) => cluster && troubleSeconds(cluster.outage, nowMs),
  ),
];

export const WORKER_METRICS: readonly Metric<WorkerVitals>[] = [
  gauge("worker_up", "1 if the worker is running.", ({ isUp }) => isUp),
  counter("worker_restarts_total", "Times that its supervisor has restarted the worker.", ({ restarts }) => restarts),
  counter("worker_cpu_seconds_total", "CPU time of its process.", ({ process }) => seconds(process?.cpuMs)),
  gauge("worker_resident_memory_bytes", "Resident memory of its process.", ({ process }) => process?.residentBytes),
  gauge("worker_start_time_seconds", "When its process started.", ({ process }) => seconds(process?.startedAtMs)),
];

export const SHARD_UP: Metric<ShardVitals> = gauge("shard_up", "1 if the shard is running.", ({ isUp }) => isUp);

export const SHARD_METRICS: readonly Metric<ShardReading>[] = [
  gauge("shard_epoch", "Grows each time that the shard is opened.", ({ epoch }) => epoch),
  counter("shard_commits_total", "Commits of the shard.", ({ commit }) => commit),
  histogram("shard_commit_duration_seconds", "Time to sync a commit.", ({ commitLatency }) => commitLatency),
  histogram(
    "shard_input_to_commit_seconds",
    "Time from a turn's first input until it is synced.",
    (shard) => shard.inputToCommit,
  ),
  gauge("shard_commit_wait_seconds", "Age of the commit in flight.", (shard, nowMs) =>
    secondsSince(shard.committingSinceMs, nowMs),
  ),
  gauge(
    "shard_channel_wait_seconds",
    "The longest that one of its channels has had no acknowledgement.",
    (shard, nowMs) =>
      shard.channels.reduce((longest, { waitingSinceMs }) => Math.max(longest, secondsSince(waitingSinceMs, nowMs)), 0),
  ),
];

export const STAGE_METRICS: readonly Metric<StageReading>[] = [
  counter("records_received_total", "Records that the stage has read, taken or written.", ({ received }) => received),
  counter("records_produced_total", "Records that the stage has produced, by output.", ({ produced }) =>
    labelled("output", produced),
  ),
  gauge("backlog_bytes", "Output that is not yet acknowledged or written.", ({ backlogBytes }) => backlogBytes),
  counter("backpressure_seconds_total", "Time spent waiting for room downstream.", ({ blockedMs }) =>
    seconds(blockedMs),
  ),
  gauge(
    "source_partitions",
    "Partitions, by state.",
    ({ source }) => source && labelled("state", source.partitionCounts),
  ),
  histogram(
    "source_lateness_seconds",
    "How far records were behind their partition's highest timestamp.",
    (stage) => stage.source?.lateness,
  ),
  gauge("source_read_ratio", "How much of a finite input has been read.", ({ source }) => source?.fractionRead),
  gauge("source_pending_trees", "Under at-least-once, trees that are not done.", ({ source }) => source?.pendingTrees),
  gauge(
    "source_outage_seconds",
    "How long the source's system has been out of reach.",
    ({ source }, nowMs) => source && troubleSeconds(source.trouble, nowMs),
  ),
  gauge(
    "sink_outage_seconds",
    "How long the sink's destination has been failing.",
    ({ sink }, nowMs) => sink && troubleSeconds(sink.trouble, nowMs),
  ),
  gauge(
    "sink_write_wait_seconds",
    "How long the sink has tried to write, and made nothing durable.",
    ({ sink }, nowMs) => sink && secondsSince(sink.lingers ? undefined : sink.writingSinceMs, nowMs),
  ),
  gauge("calls_outstanding", "Calls that are begun and not answered.", ({ calls }) => calls?.outstanding),
  gauge("calls_waiting", "Records in line for a call.", ({ calls }) => calls?.waiting),
  gauge(
    "call_wait_seconds",
    "Age of the oldest outstanding call.",
    ({ calls }, nowMs) => calls && secondsSince(calls.oldest?.sinceMs, nowMs),
  ),
];

/** A sink waits for no watermark, and has none of these. */
export const TIME_METRICS: readonly Metric<StageReading>[] = [
  gauge("input_watermark_seconds", "The stage's input watermark.", ({ inputWatermark }) => seconds(inputWatermark)),
  gauge("output_watermark_seconds", "The stage's output watermark.", ({ outputWatermark }) => seconds(outputWatermark)),
  gauge("highest_event_time_seconds", "The highest timestamp read upstream.", ({ highest }) => seconds(highest)),
  gauge("next_due_time_seconds", "The event time that its next timer, window or held record waits for.", (stage) =>
    seconds(Math.min(stage.nextTimer < MAX_TIME ? stage.nextTimer : Number.POSITIVE_INFINITY, stage.nextRecordDue)),
  ),
  gauge("stage_idle", "1 if nothing upstream is active.", ({ isIdle }) => isIdle),
];

function gauge<Subject>(name: string, help: string, read: Metric<Subject>["read"]): Metric<Subject> {
  return { name: `millrace_${name}`, type: "gauge", help, read };
}

function counter<Subject>(name: string, help: string, read: Metric<Subject>["read"]): Metric<Subject> {
  return { ...gauge(name, help, read), type: "counter" };
}

function histogram<Subject>(name: string, help: string, read: Metric<Subject>["read"]): Metric<Subject> {
  return { ...gauge(name, help, read), type: "histogram" };
}

function labelled(label: string, values: Readonly<Record<string, number>>): Sample[] {
  return Object.entries(values).map(([text, value]) => [{ [label]: text }, value]);
}

function seconds(ms: number | undefined): number | undefined {
  return ms === undefined ? undefined : ms / 1000;
}

/** 0 for what is not going on. */
function secondsSince(sinceMs: number | undefined, nowMs: number): number {
  return Math.max(0, nowMs - (sinceMs ?? nowMs)) / 1000;
}

function troubleSeconds(trouble: Trouble | undefined, nowMs: number): number {
  return secondsSince(trouble?.sinceMs, nowMs);
}
