// Compiled by builder.test.ts, and never run.
import {
  computation,
  count,
  exactSum,
  fileSink,
  fileSource,
  type Joined,
  type KeyedStream,
  max,
  mean,
  type Numeric,
  pipeline,
  type Stream,
  sum,
  type Tagged,
  tagged,
  tumbling,
} from "millrace";
import { expectTypeOf } from "vitest";

type Order = { user: string; price: number; wei: bigint; tip?: bigint };
declare function one<T>(stream: Stream<T>): T;

const orders = pipeline("types").read("orders", fileSource<Order>("orders.ndjson"));
const byUser: KeyedStream<Order> = orders.keyBy((order) => order.user);

const windows = byUser.window(tumbling("1m")).aggregate("windows", {
  count: count(),
  price: sum((order) => order.price),
  wei: sum((order) => order.wei),
  tip: sum((order) => order.tip),
  exact: exactSum((order) => order.price),
  top: max((order) => order.wei),
  mean: mean((order) => order.price),
});
expectTypeOf(one(windows.final)).toEqualTypeOf<{
  readonly key: string;
  readonly start: Date;
  readonly end: Date;
  readonly count: number;
  readonly price: number;
  readonly wei: bigint;
  readonly tip: bigint | 0;
  readonly exact: Numeric;
  readonly top: bigint | null;
  readonly mean: number | null;
}>();
expectTypeOf(one(windows).revision).toEqualTypeOf<number | undefined>();
expectTypeOf(one(windows.late)).toEqualTypeOf<Order>();
expectTypeOf(one(orders.aggregate("all", { n: count() }))).toEqualTypeOf<{ readonly n: number }>();
expectTypeOf(one(orders.map((order) => order.tip).filter((tip) => tip !== undefined))).toEqualTypeOf<bigint>();
expectTypeOf(one(orders.union(byUser.map((order) => order.user)))).toEqualTypeOf<Order | string>();
expectTypeOf(byUser.union(byUser).keyed).toEqualTypeOf<true>();
expectTypeOf(byUser.union(orders).keyed).toEqualTypeOf<false>();
windows.write("out", fileSink("out.ndjson"));

const split = byUser.process("split", computation<Order, string, never, { big: number }>({ processRecord() {} }));
expectTypeOf(one(split)).toEqualTypeOf<string>();
expectTypeOf(one(split.output("big"))).toEqualTypeOf<number>();
expectTypeOf(one(split.deadLetters).value).toEqualTypeOf<Order | undefined>();

type Payment = { cents: number };
declare const payments: KeyedStream<Payment>;
declare const rates: KeyedStream<number | null>;
type Bounds = { readonly start: Date; readonly end: Date };

const paid = byUser.join("paid", payments, { within: { before: 0, after: "15m" } });
expectTypeOf(one(paid)).toEqualTypeOf<Joined<Order, Payment>>();
expectTypeOf(paid.keyed).toEqualTypeOf<true>();
expectTypeOf(one(paid.late)).toEqualTypeOf<
  { readonly input: "left"; readonly value: Order } | { readonly input: "right"; readonly value: Payment }
>();
expectTypeOf(one(byUser.leftJoin("left", payments, { within: "1h" }))).toEqualTypeOf<Joined<Order, Payment | null>>();
const full = one(byUser.fullJoin("full", payments, { within: 5 }));
expectTypeOf(full.left).toEqualTypeOf<Order | null>();
if (full.left === null) expectTypeOf(full.right).toEqualTypeOf<Payment>();
expectTypeOf(one(byUser.leftJoin("daily", payments, { window: tumbling("1d") }))).branded.toEqualTypeOf<
  Joined<Order, Payment | null> & Bounds
>();
expectTypeOf(one(byUser.asOfJoin("rated", rates, { deleted: (rate) => rate < 0 }))).toEqualTypeOf<
  Joined<Order, number>
>();
expectTypeOf(one(byUser.leftAsOfJoin("rated", payments))).toEqualTypeOf<Joined<Order, Payment | null>>();
expectTypeOf(one(paid.join("again", byUser, { within: "forever" })).left.right).toEqualTypeOf<Payment>();

const both = tagged({ orders: byUser, payments });
const event = one(both);
if (event.input === "payments") expectTypeOf(event.value).toEqualTypeOf<Payment>();
else expectTypeOf(event.value).toEqualTypeOf<Order>();
expectTypeOf(both.keyed).toEqualTypeOf<true>();
expectTypeOf(tagged({ orders, payments }).keyed).toEqualTypeOf<false>();
both.process("both", computation<Tagged<{ orders: Order; payments: Payment }>, never>({ processRecord() {} }));

// @ts-expect-error The computation does not take payments.
both.process("bad", computation<Tagged<{ orders: Order }>, never>({ processRecord() {} }));
// @ts-expect-error The left side has no key.
orders.join("bad", payments, { within: "1m" });
// @ts-expect-error The right side has no key.
payments.asOfJoin("bad", orders);
// @ts-expect-error A join needs a bound, or to be told that it has none.
byUser.join("bad", payments, {});
// @ts-expect-error It takes one kind of bound.
byUser.join("bad", payments, { within: "1m", window: tumbling("1m") });
// @ts-expect-error An interval has two ends.
byUser.join("bad", payments, { within: { after: "1m" } });
// @ts-expect-error Only a window join's results have bounds.
one(paid).start;
// @ts-expect-error There is no such output.
split.output("small");
// @ts-expect-error There is no such field.
byUser.aggregate("bad", { total: sum((order) => order.cost) });
// @ts-expect-error The aggregate needs a field that orders lack.
byUser.aggregate("bad", { total: sum((order: Order & { cost: number }) => order.cost) });
// @ts-expect-error The computation takes another type.
byUser.process("bad", computation<string, string>({ processRecord() {} }));
// @ts-expect-error The sink takes another type.
byUser.write("bad", fileSink<string>("out.ndjson"));
// @ts-expect-error There is no such unit.
tumbling("1 minute");
