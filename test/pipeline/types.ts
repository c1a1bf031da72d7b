// Compiled by builder.test.ts, and never run.
import {
  computation,
  count,
  exactSum,
  fileSink,
  fileSource,
  type KeyedStream,
  max,
  mean,
  type Numeric,
  pipeline,
  type Stream,
  sum,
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
