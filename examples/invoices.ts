// One invoice line per customer and Berlin month, from charges that may be sent twice or up to three days late.
// In a folder that holds charges.ndjson: millrace run invoices.ts --state ./state
import { type Aggregate, calendar, count, fileSink, fileSource, pipeline, sum } from "millrace";

interface Charge {
  id: string;
  ts: string;
  customer: string;
  product: string;
  amount: number;
}

const products: Aggregate<Charge, string, Set<string>> = {
  create: () => new Set(),
  add: (names, charge) => names.add(charge.product),
  merge: (names, others) => new Set([...names, ...others]),
  result: (names) => [...names].sort().join(" "),
};

const app = pipeline("invoices");
const months = app
  .read("charges", fileSource<Charge>("charges.ndjson", { time: "ts", maxDelay: "1m" }))
  .keyBy((charge) => charge.customer)
  .dedup("once", (charge) => charge.id)
  .window(calendar("1mo", { timeZone: "Europe/Berlin" }), { allowedLateness: "3d" })
  .aggregate("per-month", { charges: count(), amount: sum((charge) => charge.amount), products });

months.final.write("invoices", fileSink("invoices.csv"));
months.late.write("unbilled", fileSink("unbilled.ndjson"));

export default app;
