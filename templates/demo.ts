// What `millrace demo` runs: the takings of some cafés, every five seconds, from card payments that come out of order.
// It is an ordinary pipeline. Copy it with demo-gateways.ts, change it, and: millrace run demo.ts --console 0
import { count, customSource, fileSink, pipeline, type Sink, sum, transactionalSink, tumbling } from "millrace";
import { gateways, type Payment, type Progress } from "./demo-gateways.js";

/** Stands in for a table or a topic, and tells the terminal. */
function notices<T>(describe: (record: T) => string): Sink<T> {
  return transactionalSink<T>({
    commit: (_, records) => void process.stderr.write(records.map((record) => `${describe(record)}\n`).join("")),
  });
}

const app = pipeline("cafes");

// Each gateway is a partition, with a watermark that trails its newest payment by maxDelay. Windows wait for the
// slowest. Add `idle: "5s"`, and they go on without a silent one, at the price that what it kept back is then late.
const payments = app.read("payments", customSource<Payment, Progress>(gateways, { time: "at", maxDelay: "2s" }));

const takings = payments
  .keyBy((payment) => payment.cafe)
  .dedup("once-each", (payment) => payment.id, { horizon: "1m" })
  .window(tumbling("5s"))
  .aggregate("takings", { payments: count(), cents: sum((payment) => payment.cents) });

takings.write("results", fileSink("-"));
takings.late.write(
  "too-late",
  notices(({ cafe, at }) => `late: a payment at ${cafe} from ${at} came after its window had closed`),
);
payments.rejects.write(
  "unreadable",
  notices(({ text }) => `rejected: ${text} is not JSON`),
);

export default app;
