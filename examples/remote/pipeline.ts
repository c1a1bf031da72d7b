// Finds each customer's bursts of calls, with handlers that run in service.py or service.ts. Start either, and then:
//   npx millrace run examples/remote/pipeline.ts
import { fileURLToPath } from "node:url";
import { fileSink, fileSource, pipeline, remote } from "millrace";
import type { Burst, Call } from "./service.js";

interface Row {
  id: string;
  customer: string;
  amount: string;
}

const usage = fileURLToPath(new URL("../data/usage.csv", import.meta.url));
const bursts = remote<Call, Burst>(process.env.BURSTS_ADDRESS ?? "127.0.0.1:7500", { ordered: true });

const app = pipeline("bursts");
app
  .read("usage", fileSource<Row>(usage, { time: "time" }))
  .keyBy((row) => row.customer)
  .dedup("once", (row) => row.id)
  .map((row): Call => ({ cents: Math.round(100 * Number(row.amount)) }))
  .process("bursts", bursts)
  .write("out", fileSink("-"));

export default app;
