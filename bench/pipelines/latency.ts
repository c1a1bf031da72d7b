import { computation, grpcSink, grpcSource, pipeline } from "millrace";

export interface Probe {
  readonly index: number;
  readonly key: string;
}

const count = computation<Probe, { index: number; total: number }, number>({
  processRecord(ctx, { value }) {
    const total = (ctx.state.get() ?? 0) + 1;
    ctx.state.set(total);
    ctx.produce({ index: value.index, total });
  },
});

const app = pipeline("latency");
app
  .read("probes", grpcSource<Probe>())
  .keyBy((probe) => probe.key)
  .process("count", count)
  .write("totals", grpcSink());
export default app;
