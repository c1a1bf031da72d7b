// An ordinary computation, as a service: npx jiti examples/remote/service.ts [HOST:PORT]
import { computation, serve } from "millrace";

export interface Call {
  cents: number;
}

export interface Burst {
  customer: string;
  calls: number;
  cents: number;
}

const QUIET_MS = 3_600_000;

const bursts = computation<Call, Burst, Burst>({
  ordered: true,
  processRecord(ctx, record) {
    const { calls, cents } = ctx.state.get() ?? { calls: 0, cents: 0 };
    ctx.state.set({ customer: ctx.key, calls: calls + 1, cents: cents + record.value.cents });
    ctx.setTimer("quiet", record.timestamp + QUIET_MS);
  },
  processTimer(ctx) {
    ctx.produce(ctx.state.get()!);
    ctx.state.clear();
  },
});

const { address } = await serve(bursts, { listen: process.argv[2] ?? "127.0.0.1:7500" });
console.log(`listening on ${address}`);
