// Orders that have no payment within 15 minutes.
// In a folder that holds orders.ndjson and payments.ndjson: millrace run unpaid-orders.ts --state ./state
import { fileSink, fileSource, pipeline } from "millrace";

interface Order {
  id: string;
  ts: string;
  customer: string;
}

interface Payment {
  order: string;
  ts: string;
}

const app = pipeline("unpaid-orders");
const orders = app
  .read("orders", fileSource<Order>("orders.ndjson", { time: "ts", maxDelay: "1m" }))
  .keyBy((order) => order.id);
const payments = app
  .read("payments", fileSource<Payment>("payments.ndjson", { time: "ts", maxDelay: "1m" }))
  .keyBy((payment) => payment.order);

const paid = orders.leftJoin("paid", payments, { within: { before: 0, after: "15m" } });

paid
  .filter(({ right: payment }) => payment === null)
  .map(({ left: order }) => order)
  .write("unpaid", fileSink("unpaid.ndjson"));
paid.late.write("late", fileSink("late.ndjson"));

export default app;
