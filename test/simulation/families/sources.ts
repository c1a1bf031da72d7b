import { backfill } from "../../../src/pipeline/index.js";
import type { Pipeline } from "../../../src/runtime/app.js";
import { inDueOrder } from "../../model/batch-model.js";
import type { Arrival, Workload } from "../../model/workload.js";
import type { Family, Reading } from "../pipeline-kind.js";
import type { Random } from "../random.js";
import { sourceOf, type Topic } from "../source.js";
import { CORE } from "./core.js";

export const BACKLOG_RECORDS = 80;
export const SLOW_PARTITION = "p1";
export const FAST_PARTITIONS = ["p0", "p2"];

function only(workload: Workload, keeps: (arrival: Arrival) => boolean): Workload {
  return { ...workload, arrivals: workload.arrivals.filter(keeps) };
}

/** The first partition is one source and the rest another. Their names keep the order in which ties are broken. */
function asTwoSources(app: Pipeline, workload: Workload, backlog?: Topic["backlog"]): Reading {
  const read = (stage: string, partitions: string[]) =>
    app.read(stage, sourceOf({ stage, workload: { ...workload, partitions }, backlog }));
  const events = read("first", workload.partitions.slice(0, 1)).union(read("rest", workload.partitions.slice(1)));
  return { events, records: inDueOrder(workload) };
}

/** In each partition a record's time is its position, so that a lead in time is one in records. */
function asBacklog(app: Pipeline): Reading {
  const partitions = [...FAST_PARTITIONS, SLOW_PARTITION].sort();
  const arrivals = Array.from({ length: BACKLOG_RECORDS * partitions.length }, (_, id) => ({
    value: { id, key: `k${id % 4}`, cents: id },
    timestamp: Math.floor(id / partitions.length),
    partition: partitions[id % partitions.length]!,
  }));
  const backlog = { slowPartition: SLOW_PARTITION, loadMs: 30, othersAtMs: 400 };
  return asTwoSources(app, { partitions, maxDelayMs: 0, arrivals }, backlog);
}

/** Both sides have every record, in other partitions and with other delays, so each must leave out the other's. */
function asBackfill(app: Pipeline, history: Workload, random: Random): Reading {
  const partitions = ["q0", "q1"].slice(0, random.between(1, 2));
  const arrivals = history.arrivals.map((arrival) => ({ ...arrival, partition: random.pick(partitions) }));
  const live = { partitions, arrivals, maxDelayMs: random.pick([0, 3, undefined]) };
  const cutover = random.pick([0, ...arrivals.map(({ timestamp }) => timestamp)]) + random.between(0, 1);
  const sides = [
    sourceOf({ stage: "all/history", workload: history }),
    sourceOf({ stage: "all", workload: live }),
  ] as const;
  const events = app.read("all", backfill(...sides, { cutover }));
  const before = inDueOrder(only(history, ({ timestamp }) => timestamp < cutover));
  const after = inDueOrder(only(live, ({ timestamp }) => timestamp >= cutover));
  return {
    events,
    records: [...before, ...after],
    aside: { overlap: [events.overlap, arrivals.map(({ value }) => value)] },
  };
}

export const SOURCES: Family = {
  "two sources": { ...CORE.session!, read: (app, workload) => asTwoSources(app, workload) },
  "two sources by detours": { ...CORE.diamond!, read: (app, workload) => asTwoSources(app, workload) },
  backlog: { ...CORE.tumbling!, read: asBacklog },
  "backfill into windows": { ...CORE.sliding!, read: asBackfill },
  "backfill in order": { ...CORE.ordered!, read: asBackfill },
};
