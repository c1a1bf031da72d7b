import { nexmarkJob, QUERIES, type QueryName } from "../nexmark/job.js";

const { BENCH_QUERY = "", BENCH_IN, BENCH_OUT = "-", BENCH_LABELS = "labels.ndjson" } = process.env;
if (!Object.hasOwn(QUERIES, BENCH_QUERY) || !BENCH_IN) {
  throw new Error("set BENCH_QUERY to one of q0 to q22, and BENCH_IN to a folder of events");
}

export default nexmarkJob(BENCH_QUERY as QueryName, { events: BENCH_IN, labels: BENCH_LABELS, results: BENCH_OUT });
