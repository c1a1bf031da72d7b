// Traffic per user and minute, and an alert for each user who falls silent.
// In a folder that holds clicks.ndjson: millrace run clicks.ts --state ./state
import { computation, count, fileSink, fileSource, pipeline, sum, tumbling } from "millrace";

interface Click {
  ts: string;
  user: string;
  bytes: number;
  bot?: boolean;
}

interface Alert {
  user: string;
  since: Date;
}

const QUIET_MS = 60_000;

const silence = computation<Click, Alert>({
  ordered: true,
  processRecord(ctx, record) {
    ctx.setTimer("quiet", record.timestamp + QUIET_MS);
  },
  processTimer(ctx, timer) {
    ctx.produce({ user: ctx.key, since: new Date(timer.time - QUIET_MS) });
  },
});

const app = pipeline("clicks");
const byUser = app
  .read("clicks", fileSource<Click>("clicks.ndjson", { time: "ts", maxDelay: "5s" }))
  .filter((click) => !click.bot)
  .keyBy((click) => click.user);

const minutes = byUser
  .window(tumbling("1m"))
  .aggregate("per-minute", { count: count(), bytes: sum((click) => click.bytes) });
minutes.write("minutes", fileSink("minutes.ndjson"));
minutes.late.write("late", fileSink("late.ndjson"));
byUser.process("silence", silence).write("alerts", fileSink("alerts.ndjson"));

export default app;
