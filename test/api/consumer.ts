// A user's module, compiled against the published declarations. Each export has a type that must have a public name.
import * as millrace from "millrace";
import { connect, connectLogs } from "millrace/client";
import { kafkaSource } from "millrace/kafka";
import { kinesisSource } from "millrace/kinesis";
import { postgresSink } from "millrace/postgres";
import { s3Source } from "millrace/s3";
import { testJob } from "millrace/testing";
import { inputs, topology } from "millrace/topology";

const { backfill, computation, count, fileSink, min, pipeline, sum, tagged, tumbling } = millrace;

export interface Order {
  readonly user: string;
  readonly cents: number;
}

export const app = pipeline("orders");
export const topic = kafkaSource<Order>("kafka:9092", "orders", { keyed: true });
export const history = backfill(s3Source<Order>("s3://old"), kinesisSource<Order>("orders"), { cutover: 0 });
export const all = app.read("all", history);
export const orders = app.read("orders", topic);
export const windowed = orders.window(tumbling("1m"));
export const minutes = windowed.aggregate("minutes", { sum: sum((o) => o.cents), min: min((o) => o.cents) });
export const final = minutes.final;
export const busiest = minutes.acrossKeys("busiest", { count: count() });
export const totals = orders.aggregate("totals", { count: count() });
export const once = orders.dedup("once", (order) => order.cents);
export const pairs = orders.join("pairs", once, { within: "1s" });
export const outer = orders.fullJoin("outer", once, { window: tumbling("1m") });
export const both = tagged({ orders, once });
export const handlers = computation<Order, string>({ processRecord() {} });
export const processed = orders.process("processed", handlers);
export const called = orders.mapAsync("called", async (order) => order.cents);
export const written = orders.write("table", postgresSink("postgres://db", { table: "t", columns: { user: "text" } }));
export const job = testJob(app);
export const spout = topology("storm").spout("orders", topic);
export const bolt = inputs({ all: spout.all() }).bolt("bolt", () => ({ execute() {} }));
export const sender = connect("job:7400").sender<Order>();
export const page = connectLogs("logs:7500").get("orders");

// @ts-expect-error A sink is not a source.
app.read("sink", fileSink("-"));
// @ts-expect-error Nor is a path.
app.read("path", "orders.ndjson");
// @ts-expect-error A source is not a sink.
orders.write("source", topic);
// @ts-expect-error The sink needs a field that these values lack.
orders.write("other", fileSink<Order & { paid: boolean }>("-"));
// @ts-expect-error The engine's side of a source is not published.
topic.open;
// @ts-expect-error Nor is that of a pipeline.
app.topology();
