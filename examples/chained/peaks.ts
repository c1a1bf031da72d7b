// The second pipeline: each user's busiest minute of each hour. Keys, timestamps and watermarks come through the log,
// so it needs no keyBy, time field or delay, and it ends when minutes.ts has.
//   millrace run peaks.ts --state ./peaks    (before, during or after minutes.ts)
import { count, fileSink, logSource, max, pipeline, tumbling } from "millrace";

const app = pipeline("peaks");
app
  .read("minutes", logSource<{ bytes: number }>(process.env.LOGS ?? "127.0.0.1:7500", "minutes", { keyed: true }))
  .window(tumbling("1h"))
  .aggregate("per-hour", { minutes: count(), peak: max((minute) => minute.bytes) })
  .write("out", fileSink("peaks.ndjson"));

export default app;
