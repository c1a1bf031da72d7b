import type { ShardStatus } from "../engine/shard-status.js";
import { sumByName, sumOf } from "../model/sums.js";
import type { Topology } from "../model/topology.js";
import { NOT_STARTED } from "../watermark/progress.js";
import type { JobReport, StageReport } from "./report.js";

/** Adds up the shards of a job. */
export function buildReport(
  topology: Topology,
  shards: readonly ShardStatus[],
  status: JobReport["status"],
): JobReport {
  const stages = topology.stages.map(({ name, kind }): [string, StageReport] => {
    const heads = shards.flatMap((shard) => shard.stages).filter((head) => head.name === name);

    const active = heads.filter(({ output }) => !output.idle);
    const watermarks = (active.length > 0 ? active : heads).map(({ output }) => output.watermark);
    const outbox = shards.flatMap((shard) => shard.outboxes).find((head) => head.name === name);
    const report: StageReport = {
      kind,
      received: sumOf(heads, (head) => head.received),
      produced: sumByName(heads.map((head) => head.produced)),
      droppedTimers: sumOf(heads, (head) => head.droppedTimers),
      watermark: watermarks.length > 0 ? Math.min(...watermarks) : NOT_STARTED,
      ...(status === "stopped" && outbox && outbox.batches.first < outbox.batches.next && { undelivered: true }),
    };
    return [name, report];
  });
  const fractions = shards.flatMap((shard) => shard.fractionsRead);
  const known = fractions.length > 0 && fractions.every((fraction) => fraction !== undefined);
  return {
    status,
    stages: Object.fromEntries(stages),
    fractionRead: known ? sumOf(fractions, Number) / fractions.length : undefined,
  };
}

/** What a job has come to once its sources have no more for this run. */
export function endStatus(topology: Topology): "finished" | "paused" {
  const ended = topology.stages.every((stage) => stage.kind !== "source" || stage.source.finite || stage.source.mayEnd);
  return ended ? "finished" : "paused";
}
