import { fileSink, lineSink } from "../connectors/file-sink/index.js";
import type { FieldRow } from "../connectors/file-source/index.js";
import type { DeadLetter } from "../model/computation.js";
import { invariant } from "../model/errors.js";
import type { Aggregate } from "../operators/aggregates/aggregate.js";
import { count, distinct, exactSum, max, mean, min, quantile, session } from "../operators/index.js";
import { parseWindow } from "../operators/parse-window.js";
import type { Stream } from "../pipeline/index.js";
import { pipeline } from "../runtime/app.js";
import { type Connectors, loadConnectors } from "./aggregate-connectors.js";
import { type AggregateJob, type Column, STAGES } from "./aggregate-job.js";
import { inputGroups, systemOf } from "./aggregate-urls.js";
import { rowKey } from "./row-key.js";
import { RowLayout } from "./row-layout.js";
import type { Runnable } from "./runnable.js";

export async function loadAggregatePipeline(job: AggregateJob): Promise<Runnable> {
  return aggregatePipeline(job, await loadConnectors(job));
}

/** `millrace aggregate` as an ordinary pipeline: read, dedup, window, aggregate, write. It does no I/O. */
function aggregatePipeline(job: AggregateJob, connectors: Connectors): Runnable {
  const layout = new RowLayout();
  const key = rowKey(job.keys.map((field) => layout.text(field, { isKey: true })));
  const idOf = job.id && layout.text(job.id.field, { required: true });
  const aggregates = Object.fromEntries(job.columns.map((column) => [column.name, aggregateFor(column, layout)]));

  const app = pipeline("aggregate");
  const inputs = inputGroups(job.paths).map(({ stage, system, paths }) =>
    app.read(stage, connectors[system]!.source!(paths, layout.fields, job.input)),
  );
  const input = together<FieldRow>(inputs);
  let rows: Stream<FieldRow> = key ? input.keyBy(key.of) : input;
  if (job.id && idOf) {
    rows = rows.dedup(STAGES.dedup, idOf, { horizon: job.id.horizonMs, settings: { id: job.id.field } });
  }
  const { results, late } = summarise(rows, aggregates, job);

  const output = connectors[systemOf(job.out)]!;
  const written = (key ? results.map(key.show) : results).write(STAGES.out, output.sink!(job));
  if (job.late !== undefined) late.map((row) => recordText(row, layout)).write(STAGES.late, lineSink(job.late));
  if (job.rejects !== undefined) {
    const rejects: Stream<unknown>[] = inputs.map((source) => source.rejects);
    if (output.refuses) rejects.push(written.deadLetters.map((letter) => refusedResult(letter, job.out)));
    together(rejects).write(STAGES.rejects, fileSink(job.rejects, { format: "ndjson" }));
  }
  return app;
}

function together<T>([first, ...others]: readonly Stream<T>[]): Stream<T> {
  return others.length === 0 ? first! : first!.union(...others);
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

/** A result that the destination refuses, in the form of a bad record. */
function refusedResult({ value, error }: DeadLetter<unknown>, out: string): object {
  return { file: out, line: null, reason: error, text: JSON.stringify(value) };
}

/** The source adds this cell only to a record that is behind, which every late record is. */
function recordText(row: FieldRow, layout: RowLayout): string {
  const text = row[layout.fields.length];
  invariant(typeof text === "string", "a late record has been kept whole");
  return text;
}
