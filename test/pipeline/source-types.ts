// Compiled, never run: the types that a schema and a backfill give a stream.
import { backfill, fileSource, grpcSource, pipeline, type Stream } from "millrace";
import * as v from "valibot";
import { expectTypeOf } from "vitest";
import { z } from "zod";

type Order = { placed: Date; cents: number };

const zodOrder = z.object({ placed: z.coerce.date(), cents: z.string().transform(Number) });
const valibotOrder = v.object({ placed: v.date(), cents: v.pipe(v.string(), v.transform(Number)) });

const history = fileSource("orders.csv", { time: (order) => order.placed, schema: zodOrder });
const live = grpcSource({ schema: valibotOrder, time: (order) => order.placed });
const app = pipeline("types");

app.read("history", history).map((order) => expectTypeOf(order).toEqualTypeOf<Order>());
app.read("live", live).map((order) => expectTypeOf(order).toEqualTypeOf<Order>());

const orders = app.read("orders", backfill(history, live, { cutover: 0 }));
orders.map((order) => expectTypeOf(order).toEqualTypeOf<Order>());
expectTypeOf(orders.overlap).toEqualTypeOf<Stream<Order, false>>();

// @ts-expect-error Only a backfill has an overlap.
app.read("plain", history).overlap;
// @ts-expect-error The schema does not give that type.
fileSource<{ id: string }>("orders.csv", { schema: zodOrder });
// @ts-expect-error The two sides must give one type.
backfill(history, grpcSource({ schema: z.string(), timestamps: true }), { cutover: 0 });
