// Traffic per user and minute.
// In a folder that holds clicks.ndjson: millrace run clicks.ts --state ./state
import { count, fileSink, fileSource, pipeline, sum, tumbling } from "millrace";

interface Click {
  ts: string;
  user: string;
  bytes: number;
  bot?: boolean;
}

const app = pipeline("clicks");
const minutes = app
  .read("clicks", fileSource<Click>("clicks.ndjson", { time: "ts", maxDelay: "5s" }))
  .filter((click) => !click.bot)
  .keyBy((click) => click.user)
  .window(tumbling("1m"))
  .aggregate("per-minute", { count: count(), bytes: sum((click) => click.bytes) });
minutes.write("minutes", fileSink("minutes.ndjson"));
minutes.late.write("late", fileSink("late.ndjson"));

export default app;
