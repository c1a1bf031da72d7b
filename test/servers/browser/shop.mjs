// Two tills, each a file that is followed. The second one's name is markup, as are some keys and tags.
import { computation, count, fileSink, fileSource, pipeline, tumbling } from "millrace";

const loyalty = computation({
  processRecord(ctx, { timestamp }) {
    ctx.state.set({ customer: ctx.key, visits: (ctx.state.get()?.visits ?? 0) + 1 });
    ctx.setTimer("<i>lapse</i>", timestamp + 86_400_000);
  },
  processTimer(ctx) {
    ctx.state.clear();
  },
});

const app = pipeline("shop");
const tills = fileSource(["east.ndjson", "<u>west.ndjson"], { time: "at", maxDelay: "1s", follow: true });
const sales = app.read("sales", tills);
const byCustomer = sales.keyBy((sale) => sale.customer);
const minutes = byCustomer.window(tumbling("1m")).aggregate("per-minute", { count: count() });
byCustomer.process("loyalty", loyalty);
minutes.write("minutes", fileSink("minutes.out"));
minutes.late.write("late", fileSink("late.out"));
sales.rejects.write("rejects", fileSink("rejects.out"));

export default app;
