import { computation, pipeline } from "millrace";
import { type Event, events, results } from "./events.js";

/** Far longer than the input, so that every key's state and timer are live at once. */
const WAIT_MS = 86_400_000;

const countLater = computation<Event, { key: string; count: number }, number>({
  processRecord(ctx, record) {
    ctx.state.set((ctx.state.get() ?? 0) + 1);
    ctx.setTimer("report", record.timestamp + WAIT_MS);
  },
  processTimer(ctx) {
    ctx.produce({ key: ctx.key, count: ctx.state.get() ?? 0 });
    ctx.state.clear();
  },
});

const app = pipeline("keys");
app
  .read("events", events())
  .keyBy((event) => event.key)
  .process("count-later", countLater)
  .write("results", results());
export default app;
