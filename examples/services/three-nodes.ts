// Three nodes, each with its own process and LevelDB. Each commits before it acknowledges, so if one is killed it
// replays only its own work, and the others never roll back.
//
//   millrace run three-nodes.ts --state ./state
//   echo '{"id":"t1","account":"ada","cents":-500}' | millrace send --id id --state ./state
//   millrace tail --state ./state
import { computation, grpcSink, grpcSource, pipeline } from "millrace";
import { z } from "zod";

const Transfer = z.object({ id: z.string(), account: z.string(), cents: z.int() });
type Transfer = z.infer<typeof Transfer>;

interface Outcome {
  id: string;
  accepted: boolean;
  balance: number;
}

const ledger = computation<Transfer, Outcome, number>({
  processRecord(ctx, { value: { id, cents } }) {
    const before = ctx.state.get() ?? 0;
    const accepted = before + cents >= 0;
    if (accepted) ctx.state.set(before + cents);
    ctx.produce({ id, accepted, balance: accepted ? before + cents : before });
  },
});

const app = pipeline("three-nodes");
app
  .read("transfers", grpcSource({ schema: Transfer }), { node: "front" })
  .keyBy((transfer) => transfer.account)
  .process("balances", ledger, { node: "ledger" })
  .write("outcomes", grpcSink(), { node: "feed" });

export default app;
