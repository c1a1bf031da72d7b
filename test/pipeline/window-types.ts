// Checked by the compiler, and never run.
import { calendar, count, counted, first, type Stream, sum, top, tumbling } from "millrace";
import { expectTypeOf } from "vitest";

interface Bid {
  auction: string;
  price: number;
  note?: string;
}

declare const bids: Stream<Bid, true>;
declare function one<T>(stream: Stream<T>): T;

const perAuction = bids.window(tumbling("1m"), { early: { every: "5s" } }).aggregate("per-auction", {
  n: count(),
  note: first((bid) => bid.note),
  best: top(3, (bid) => bid.price),
});
expectTypeOf(one(perAuction).note).toEqualTypeOf<string | null>();
expectTypeOf(one(perAuction).best).toEqualTypeOf<Bid[]>();
expectTypeOf(one(perAuction).timing).toEqualTypeOf<"early" | "on-time" | "late" | undefined>();

const hottest = perAuction.acrossKeys("hottest", { auctions: top(1, (row) => row.n) });
expectTypeOf(one(hottest).auctions[0]!.key).toEqualTypeOf<string>();
// @ts-expect-error Without `by`, there is one result for all keys.
one(hottest).key;
const grouped = perAuction.acrossKeys("grouped", { n: sum((row) => row.n) }, { by: (row) => row.key.length });
expectTypeOf(one(grouped).key).toEqualTypeOf<string>();

bids.window(calendar("1mo", { timeZone: (key) => key }));
bids.window(counted(100, { maxLength: "1h" }));
// @ts-expect-error Early results go by time or by count.
bids.window(tumbling("1m"), { early: { every: "5s", count: 1 } });
