// One invoice line for each customer and month, by the customer's own clock. A usage event may be sent again, or come
// up to three days late. In a folder that holds usage.ndjson and zones.json ({ "acme": "America/New_York" }):
//   millrace run monthly-billing.ts --state ./state
import { readFileSync } from "node:fs";
import { type Aggregate, calendar, count, exactSum, fileSink, fileSource, last, pipeline } from "millrace";

interface Usage {
  id: string;
  ts: string;
  customer: string;
  plan: string;
  product: string;
  /** Decimal text, like "0.0004", so that no digit is lost on the way in. */
  amount: string;
}

// When a customer's zone changes between runs, the open month keeps its bounds and the next one starts at its end.
const zones = new Map<string, string>(Object.entries(JSON.parse(readFileSync("zones.json", "utf8"))));

const products: Aggregate<Usage, string, Set<string>> = {
  create: () => new Set(),
  add: (names, usage) => names.add(usage.product),
  merge: (names, others) => new Set([...names, ...others]),
  result: (names) => [...names].sort().join(" "),
};

const app = pipeline("monthly-billing");
const months = app
  .read("usage", fileSource<Usage>("usage.ndjson", { time: "ts", maxDelay: "1m" }))
  .keyBy((usage) => usage.customer)
  .dedup("once", (usage) => usage.id)
  .window(calendar("1mo", { timeZone: (customer) => zones.get(customer) ?? "UTC" }), { allowedLateness: "3d" })
  .aggregate("per-month", {
    events: count(),
    amount: exactSum((usage) => usage.amount),
    plan: last((usage) => usage.plan),
    products,
  });

months.final.write("invoices", fileSink("invoices.csv"));
months.late.write("unbilled", fileSink("unbilled.ndjson"));

export default app;
