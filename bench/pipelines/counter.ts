import { computation, pipeline } from "millrace";
import { type Event, events, results } from "./events.js";

const runningTotal = computation<Event, { key: string; total: number }, number>({
  processRecord(ctx, record) {
    const total = (ctx.state.get() ?? 0) + record.value.value;
    ctx.state.set(total);
    ctx.produce({ key: ctx.key, total });
  },
});

const app = pipeline("counter");
app
  .read("events", events())
  .keyBy((event) => event.key)
  .process("total", runningTotal)
  .write("results", results());
export default app;
