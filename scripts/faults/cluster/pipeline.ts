import { computation, grpcSink, grpcSource, pipeline } from "millrace";
import type { Charge, Receipt } from "../pipeline.js";

export interface StampedReceipt extends Receipt {
  /** Which deploy of the handler made it. */
  readonly release: number;
  /** The stage's, or 0 before it has one. */
  readonly watermark: number;
}

const release = Number(process.env.FAULTS_RELEASE);

const count = computation<Charge, StampedReceipt, number>({
  processRecord(ctx, { value }) {
    const count = (ctx.state.get() ?? 0) + 1;
    ctx.state.set(count);
    ctx.produce({ ...value, count, release, watermark: Math.max(0, ctx.watermark) });
  },
});

const app = pipeline("faults");
app
  .read("charges", grpcSource<Charge>({ time: ({ serial }) => new Date(serial), maxDelay: 0 }))
  .keyBy((charge) => charge.account)
  .process("count", count)
  .write("receipts", grpcSink());
export default app;
