import { fileSink, lineSink } from "../connectors/file-sink/index.js";
import { type FieldRow, fieldSource } from "../connectors/file-source/index.js";
import { invariant } from "../model/errors.js";
import type { Sink } from "../model/sink.js";
import type { Aggregate } from "../operators/aggregates/aggregate.js";
import { count, distinct, exactSum, max, mean, min, quantile, session } from "../operators/index.js";
import { parseWindow } from "../operators/parse-window.js";
import type { Stream } from "../pipeline/index.js";
import { pipeline } from "../runtime/app.js";
import { type AggregateJob, type Column, STAGES } from "./aggregate-job.js";
import { rowKey } from "./row-key.js";
import { RowLayout } from "./row-layout.js";
import type { Runnable } from "./run-job.js";

/** `millrace aggregate` as an ordinary pipeline: read, dedup, window, aggregate, write. It does no I/O. */
export function aggregatePipeline(job: AggregateJob): Runnable {
  const layout = new RowLayout();
  const key = rowKey(job.keys.map((field) => layout.text(field)));
  const idOf = job.id && layout.text(job.id.field, { required: true });
  const aggregates = Object.fromEntries(job.columns.map((column) => [column.name, aggregateFor(column, layout)]));

  const app = pipeline("aggregate");
  const input = app.read(STAGES.input, fieldSource(job.paths, layout.fields, job.input));
  let rows: Stream<FieldRow> = key ? input.keyBy(key.of) : input;
  if (job.id && idOf) {
    rows = rows.dedup(STAGES.dedup, idOf, { horizon: job.id.horizonMs, settings: { id: job.id.field } });
  }
  const { results, late } = summarise(rows, aggregates, job);

  (key ? results.map(key.show) : results).write(STAGES.out, resultSink(job));
  if (job.late !== undefined) late.map((row) => recordText(row, layout)).write(STAGES.late, lineSink(job.late));
  if (job.rejects !== undefined) input.rejects.write(STAGES.rejects, fileSink(job.rejects, { format: "ndjson" }));
  return app;
}

function aggregateFor(column: Column, layout: RowLayout): Aggregate<FieldRow, unknown> {
  switch (column.kind) {
    case "count":
      return count();
    case "sum":
      return exactSum(layout.number(column.field));
    case "min":
      return min(layout.number(column.field));
    case "max":
      return max(layout.number(column.field));
    case "mean":
      return mean(layout.number(column.field));
    case "quantile":
      return quantile(layout.number(column.field), column.q);
    case "distinct": {
      const textOf = layout.text(column.field);
      return distinct((row: FieldRow) => textOf(row) || null);
    }
  }
}

function summarise(
  rows: Stream<FieldRow>,
  aggregates: Readonly<Record<string, Aggregate<FieldRow, unknown>>>,
  { window, allowedLatenessMs, earlyMs, panes, keys }: AggregateJob,
): { results: Stream<Readonly<Record<string, unknown>>>; late: Stream<FieldRow> } {
  // The library stores the window and the columns, whose names hold their fields. It cannot see into `keyBy`.
  const options = { settings: { key: keys.map((field) => field.replaceAll(",", "\\,")).join(",") } };
  // No record is too late for a total.
  if (!window)
    return { results: rows.aggregate(STAGES.aggregate, aggregates, options), late: rows.filter(() => false) };
  const results = rows
    .window("gapMs" in window ? session(window.gapMs) : parseWindow(window.size, window), {
      allowedLateness: allowedLatenessMs,
      early: earlyMs === undefined ? undefined : { every: earlyMs },
      panes,
    })
    .aggregate(STAGES.aggregate, aggregates, options);
  return { results, late: results.late };
}

function resultSink({ out, keys, window, columns, allowedLatenessMs, earlyMs, panes }: AggregateJob): Sink<unknown> {
  if (!/\.csv$/i.test(out)) return fileSink(out);
  const header = [...(keys.length > 0 ? ["key"] : []), ...(window ? ["start", "end"] : [])];
  header.push(...columns.map((column) => column.name));
  if (earlyMs !== undefined || panes !== undefined) header.push("timing");
  const revises = (allowedLatenessMs > 0 || earlyMs !== undefined) && panes !== "discarding";
  if (window && revises) header.push("revision", ...("gapMs" in window ? ["retract"] : []));
  return fileSink(out, { columns: header });
}

/** The source adds this cell only to a record that is behind, which every late record is. */
function recordText(row: FieldRow, layout: RowLayout): string {
  const text = row[layout.fields.length];
  invariant(typeof text === "string", "a late record has been kept whole");
  return text;
}
