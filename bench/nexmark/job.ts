import { fileSink, fileSource, type Pipeline, pipeline, type Stream } from "millrace";
import { type Event, isAuction, isBid, isPerson } from "./events.js";
import { q15, q16, q17, q18, q19 } from "./queries/dashboards.js";
import { q0, q1, q2, q10, q14, q21, q22 } from "./queries/filters.js";
import { q3, q13, q20 } from "./queries/lookups.js";
import { q4, q6, q9 } from "./queries/sales.js";
import type { Label, Site } from "./queries/site.js";
import { q5, q7, q8, q11, q12 } from "./queries/windows.js";

// biome-ignore format: a table reads better than 23 lines
export const QUERIES = {
  q0, q1, q2, q3, q4, q5, q6, q7, q8, q9, q10, q11,
  q12, q13, q14, q15, q16, q17, q18, q19, q20, q21, q22,
} satisfies Record<string, (site: Site) => Stream<unknown>>;

export type QueryName = keyof typeof QUERIES;

export interface Paths {
  /** A file or folder of events. */
  readonly events: string;
  /** The side file, which only q13 reads. */
  readonly labels: string;
  /** CSV if it ends in `.csv`, and otherwise JSON lines. */
  readonly results: string;
}

/** One query, from files to a file. */
export function nexmarkJob(name: QueryName, paths: Paths): Pipeline {
  const app = pipeline(`nexmark-${name}`);
  // Without `time`, a record's timestamp is the wall clock as it is read.
  const timing = name === "q12" ? {} : ({ time: "dateTime", maxDelay: "4s" } as const);
  const events = app.read("events", fileSource<Event>(paths.events, timing));
  const results: Stream<unknown> = QUERIES[name]({
    people: events.filter(isPerson),
    auctions: events.filter(isAuction),
    bids: events.filter(isBid),
    labels: () => app.read("labels", fileSource<Label>(paths.labels, { time: () => 0 })),
  });
  results.write("results", fileSink(paths.results));
  return app;
}
