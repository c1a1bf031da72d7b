// An alert when a device has sent nothing for five minutes, and another when it is back. Silence is measured in the
// readings' own time, so a gateway that delivers late, or a job that was down, raises no false alarm.
// In a folder that holds readings.ndjson, and again whenever that has grown: millrace run silent-devices.ts --state ./state
import { computation, fileSink, fileSource, pipeline } from "millrace";
import { z } from "zod";

const Reading = z.object({ at: z.iso.datetime({ offset: true }), device: z.string().min(1) });
type Reading = z.infer<typeof Reading>;

interface Alert {
  device: string;
  status: "silent" | "back";
  at: Date;
  lastHeard: Date;
}

interface Watch {
  lastHeardMs: number;
  silent: boolean;
}

const SILENCE_MS = 5 * 60_000;

const watchdog = computation<Reading, Alert, Watch>({
  ordered: true,
  processRecord(ctx, { timestamp }) {
    const before = ctx.state.get();
    // A reading that is later than maxDelay allows comes out of order. It says nothing new if a newer one is known.
    if (before && timestamp <= before.lastHeardMs) return;
    if (before?.silent) {
      ctx.produce({
        device: ctx.key,
        status: "back",
        at: new Date(timestamp),
        lastHeard: new Date(before.lastHeardMs),
      });
    }
    ctx.state.set({ lastHeardMs: timestamp, silent: false });
    ctx.setTimer("silence", timestamp + SILENCE_MS);
  },
  processTimer(ctx, { time }) {
    const lastHeardMs = time - SILENCE_MS;
    ctx.state.set({ lastHeardMs, silent: true });
    ctx.produce({ device: ctx.key, status: "silent", at: new Date(time), lastHeard: new Date(lastHeardMs) });
  },
});

const app = pipeline("silent-devices");
// Without keepOpen (or follow), the end of the file would be the end of time, and every device would fall silent.
const readings = app.read(
  "readings",
  fileSource("readings.ndjson", { schema: Reading, time: "at", maxDelay: "1m", keepOpen: true }),
);
readings.rejects.write("rejects", fileSink("rejects.ndjson"));
readings
  .keyBy((reading) => reading.device)
  .process("watchdog", watchdog)
  .write("alerts", fileSink("alerts.ndjson"));

export default app;
