import { computation, grpcSink, grpcSource, pipeline } from "millrace";

export interface Charge {
  readonly serial: number;
  readonly account: string;
}

export interface Receipt extends Charge {
  /** Which of its account's charges this was, from 1. */
  readonly count: number;
}

const count = computation<Charge, Receipt, number>({
  processRecord(ctx, { value }) {
    const count = (ctx.state.get() ?? 0) + 1;
    ctx.state.set(count);
    ctx.produce({ ...value, count });
  },
});

const app = pipeline("faults");
app
  .read("charges", grpcSource<Charge>())
  .keyBy((charge) => charge.account)
  .process("count", count)
  .write("receipts", grpcSink());
export default app;
