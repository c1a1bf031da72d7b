import type { StageReading } from "../vitals/shard-vitals.js";
import type { Vitals } from "../vitals/vitals.js";
import { familyText, type Labels, type Sample } from "./exposition.js";
import {
  JOB_METRICS,
  type Metric,
  READY,
  SHARD_METRICS,
  SHARD_UP,
  STAGE_METRICS,
  TIME_METRICS,
  WORKER_METRICS,
} from "./metric-list.js";

/**
 * The answer to a scrape. `own` has only the shards of this run, so that sums over a job's processes count each once.
 * It is undefined while the job is starting.
 */
export function metricsText(own: Vitals | undefined, isReady: boolean): string {
  const readiness = familyText(READY, [[{}, Number(isReady)]]);
  if (!own) return readiness;

  const text = <Subject>(metrics: readonly Metric<Subject>[], subjects: readonly [Labels, Subject][]): string[] =>
    metrics.map((metric) =>
      familyText(
        metric,
        // Prometheus keeps the label `job` for itself.
        subjects.flatMap(([labels, subject]) =>
          samplesOf({ pipeline: own.job, ...labels }, metric.read(subject, own.atMs)),
        ),
      ),
    );
  const running = own.shards.filter((shard) => shard.isUp);
  const stages = running.flatMap((shard) =>
    shard.stages.map((stage): [Labels, StageReading] => [{ stage: stage.name, shard: shard.name }, stage]),
  );
  return [
    readiness,
    ...text(JOB_METRICS, [[{}, own]]),
    ...text(
      WORKER_METRICS,
      own.workers.map((worker) => [{ worker: worker.name }, worker]),
    ),
    ...text(
      [SHARD_UP],
      own.shards.map((shard) => [{ shard: shard.name }, shard]),
    ),
    ...text(
      SHARD_METRICS,
      running.map((shard) => [{ shard: shard.name }, shard]),
    ),
    ...text(STAGE_METRICS, stages),
    ...text(
      TIME_METRICS,
      stages.filter(([, { sink }]) => !sink),
    ),
  ].join("");
}

function samplesOf(labels: Labels, values: ReturnType<Metric<unknown>["read"]>): Sample[] {
  if (values === undefined) return [];
  if (typeof values !== "object") return [[labels, Number(values)]];
  if ("counts" in values) return [[labels, values]];
  return values.map(([further, value]) => [{ ...labels, ...further }, value]);
}
