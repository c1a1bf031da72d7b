// Two spouts, a filter on each, and a join: every real order with its settled payment. One that finds no partner is
// replayed, and after its last try is written to unmatched-orders.ndjson or unmatched-payments.ndjson. After a
// crash, those may also have one whose result was written, if only its partner had been acknowledged.
//
//   millrace run examples/topologies/paid-orders.ts --state state
import { fileSink, fileSource } from "millrace";
import { type BoltTask, inputs, type Tuple, type TupleStream, topology } from "millrace/topology";

interface Order {
  id: string;
  customer: string;
  test?: boolean;
}

interface Payment {
  orderId: string;
  cents: number;
  status: "settled" | "declined";
}

const TIMEOUT_MS = Number(process.env.JOIN_TIMEOUT_MS ?? 10_000);

// A tuple is pending while it waits for its partner, so `minPending` is how far apart the two may be in their files.
const app = topology("paid-orders", { timeout: TIMEOUT_MS, retries: 2, minPending: 10_000 });
const orders = app.spout("orders", fileSource<Order>("orders.ndjson"));
const payments = app.spout("payments", fileSource<Payment>("payments.ndjson"));

function filter<T>(name: string, stream: TupleStream<T>, keep: (value: T) => boolean): TupleStream<T> {
  return stream.shuffle().bolt<T>(name, (task) => ({
    execute(tuple) {
      if (keep(tuple.value)) task.emit(tuple, tuple.value);
    },
  }));
}

function join(task: BoltTask<{ id: string; customer: string; cents: number }>) {
  const waiting = new Map<string, { order?: Tuple<Order>; payment?: Tuple<Payment>; since: number }>();
  return {
    execute(tuple: Tuple<Order, "order"> | Tuple<Payment, "payment">) {
      const id = tuple.input === "order" ? tuple.value.id : tuple.value.orderId;
      const pair = { ...waiting.get(id), [tuple.input]: tuple, since: Date.now() };
      const { order, payment } = pair;
      waiting.set(id, pair);
      if (!order || !payment) return;
      // Anchored to both, so if the result is lost, both are replayed.
      task.emit([order, payment], { id, customer: order.value.customer, cents: payment.value.cents });
      task.ack(order);
      task.ack(payment);
      waiting.delete(id);
    },
    // The spouts have given up on what is this old.
    tick() {
      for (const [id, { since }] of waiting) if (Date.now() - since > TIMEOUT_MS) waiting.delete(id);
    },
  };
}

inputs({
  order: filter("real", orders, (order) => !order.test).fields((order) => order.id),
  payment: filter("settled", payments, (payment) => payment.status === "settled").fields((payment) => payment.orderId),
})
  .bolt("join", join, { tasks: 4, ack: "manual", tick: TIMEOUT_MS })
  .write("paid", fileSink("paid.ndjson"));

orders.deadLetters.write("unmatched-orders", fileSink("unmatched-orders.ndjson"));
payments.deadLetters.write("unmatched-payments", fileSink("unmatched-payments.ndjson"));

export default app;
