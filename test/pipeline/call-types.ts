// Compiled by builder.test.ts, and never run.
import { type BroadcastTable, computation, fileSource, type KeyedStream, pipeline, type Stream } from "millrace";
import { expectTypeOf } from "vitest";

interface Order {
  readonly currency: string;
  readonly cents: number;
}

interface Rate {
  readonly currency: string;
  readonly perEuro: number;
}

const recordOf = <T>(_stream: Stream<T>): T => undefined as T;

const app = pipeline("types");
const orders = app.read("orders", fileSource<Order>("orders.ndjson")).keyBy((order) => order.currency);
const unkeyedRates = app.read("rates", fileSource<Rate>("rates.ndjson"));
const rates = unkeyedRates.keyBy((rate) => rate.currency).map((rate) => (rate.perEuro > 0 ? rate : null));

const charged = orders.mapAsync("charge", async (order, { idempotencyKey, signal }) => {
  expectTypeOf(signal).toEqualTypeOf<AbortSignal>();
  return { idempotencyKey, cents: order.cents };
});
expectTypeOf(recordOf(charged)).toEqualTypeOf<{ idempotencyKey: string; cents: number }>();
expectTypeOf(charged.keyed).toEqualTypeOf<true>();
expectTypeOf(recordOf(charged.deadLetters).value).toEqualTypeOf<Order | undefined>();
// @ts-expect-error The option is `retries`.
orders.mapAsync("charge", async () => 1, { retry: 1 });

const inEuros = computation<Order, number, never, object, { rates: Rate }>({
  processRecord(ctx, { value }) {
    expectTypeOf(ctx.broadcast("rates")).toEqualTypeOf<BroadcastTable<Rate>>();
    ctx.produce(value.cents / (ctx.broadcast("rates").get(value.currency)?.perEuro ?? 1));
    // @ts-expect-error There is no such table.
    ctx.broadcast("rules");
    // @ts-expect-error A table is read-only.
    ctx.broadcast("rates").set("EUR", value);
  },
});
expectTypeOf(orders.process("euros", inEuros, { broadcast: { rates } })).toExtend<KeyedStream<number>>();
// @ts-expect-error The rows are of another type.
orders.process("euros", inEuros, { broadcast: { rates: orders } });
// @ts-expect-error A table is keyed.
orders.process("euros", inEuros, { broadcast: { rates: unkeyedRates } });
// @ts-expect-error The table has another name.
orders.process("euros", inEuros, { broadcast: { rules: rates } });
// @ts-expect-error The table is missing.
orders.process("euros", inEuros);

orders.process(
  "inferred",
  { processRecord: (ctx) => void expectTypeOf(ctx.broadcast("rates").get("EUR")).toEqualTypeOf<Rate | undefined>() },
  { broadcast: { rates } },
);
