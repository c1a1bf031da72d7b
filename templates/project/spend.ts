import { count, type Pipeline, pipeline, type Sink, type Source, sum, tumbling } from "millrace";

export interface Order {
  id: string;
  customer: string;
  cents: number;
  at: string;
}

export interface Spend {
  key: string;
  start: Date;
  end: Date;
  orders: number;
  cents: number;
}

/** Where records come from and go to: files in pipeline.ts, and scripted ones in the test. */
export interface Ends {
  orders: Source<Order>;
  hours: Sink<Spend>;
  late: Sink<Order>;
}

/** What each customer spends in each hour. An order that is sent twice counts once. */
export function hourlySpend({ orders, hours, late }: Ends): Pipeline {
  const app = pipeline("spend");
  const spend = app
    .read("orders", orders)
    .keyBy((order) => order.customer)
    .dedup("once-each", (order) => order.id)
    .window(tumbling("1h"))
    .aggregate("per-hour", { orders: count(), cents: sum((order) => order.cents) });
  spend.write("hours", hours);
  spend.late.write("late", late);
  return app;
}
