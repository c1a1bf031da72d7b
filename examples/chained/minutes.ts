// The first of two pipelines that are deployed apart: traffic per user and minute, into the log "minutes".
//   millrace log serve --state ./logs --listen 127.0.0.1:7500 &
//   millrace log create minutes --shards 2 --state ./logs
//   millrace run minutes.ts --state ./minutes    (in a folder that holds clicks.ndjson)
import { fileSource, logSink, pipeline, sum, tumbling } from "millrace";

interface Click {
  ts: string;
  user: string;
  bytes: number;
}

const app = pipeline("minutes");
app
  .read("clicks", fileSource<Click>("clicks.ndjson", { time: "ts", maxDelay: "5s" }))
  .keyBy((click) => click.user)
  .window(tumbling("1m"))
  .aggregate("per-minute", { bytes: sum((click) => click.bytes) })
  .write("out", logSink(process.env.LOGS ?? "127.0.0.1:7500", "minutes"));

export default app;
