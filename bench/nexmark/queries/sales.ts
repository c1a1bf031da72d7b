// Queries about who won each auction: computations with state and timers, which see records in event-time order.
import { computation, mean, type Stream, type Tagged, tagged } from "millrace";
import type { Auction, Bid } from "../events.js";
import type { Site } from "./site.js";

type Lot = Pick<Auction, "id" | "itemName" | "seller" | "category" | "expires">;
type Offer = Pick<Bid, "bidder" | "price" | "dateTime">;
type Sale = Lot & Offer;

type Bidding = Tagged<{ lot: Lot; offer: Offer }>;

/** A timer goes before the records of its own instant, so one that must follow them is set 1 ms later. */
const auctioneer = computation<Bidding, Sale, { lot?: Lot; best?: Offer }>({
  ordered: true,
  processRecord(ctx, { value: record, timestamp }) {
    const state = ctx.state.get() ?? {};
    ctx.state.set(state);
    if (record.input === "lot") {
      state.lot = record.value;
      ctx.setTimer("close", record.value.expires + 1);
      return;
    }
    if (!state.best || outbids(record.value, state.best)) state.best = record.value;
    // No auction is open, but one may yet open in this same millisecond.
    if (!state.lot) ctx.setTimer("close", timestamp + 1);
  },
  processTimer(ctx) {
    const { lot, best } = ctx.state.get()!;
    if (lot && best) ctx.produce({ ...lot, ...best });
    ctx.state.clear();
  },
});

/** The higher price wins, then the earlier bid, then the lower bidder id. */
function outbids(offer: Offer, best: Offer): boolean {
  return (offer.price - best.price || best.dateTime - offer.dateTime || best.bidder - offer.bidder) > 0;
}

/** Each auction with its winning bid, as it expires. */
export function q9({ auctions, bids }: Site): Stream<Sale> {
  const lot = auctions
    .keyBy((auction) => auction.id)
    .map(({ id, itemName, seller, category, expires }) => ({ id, itemName, seller, category, expires }));
  const offer = bids.keyBy((bid) => bid.auction).map(({ bidder, price, dateTime }) => ({ bidder, price, dateTime }));
  return tagged({ lot, offer }).process("sales", auctioneer);
}

/** The mean selling price in each category. */
export function q4(site: Site): Stream<{ category: number; meanPrice: number | null }> {
  return q9(site)
    .keyBy((sale) => sale.category)
    .aggregate("categories", { meanPrice: mean((sale) => sale.price) })
    .map(({ key, meanPrice }) => ({ category: Number(key), meanPrice }));
}

interface SellerMean {
  readonly seller: number;
  readonly auction: number;
  readonly meanPrice: number;
}

const RECENT_SALES = 10;

/** The sales of one instant wait in a sorted map, so that they count in the order of their ids. */
const movingMean = computation<Sale, SellerMean, number[]>({
  ordered: true,
  processRecord(ctx, { value: sale, timestamp }) {
    ctx.map<number, number>("closing").set(sale.id, sale.price);
    ctx.setTimer("count", timestamp + 1);
  },
  processTimer(ctx) {
    const closing = ctx.map<number, number>("closing");
    for (const [auction, price] of closing) {
      const prices = [...(ctx.state.get() ?? []), price].slice(-RECENT_SALES);
      ctx.state.set(prices);
      ctx.produce({ seller: Number(ctx.key), auction, meanPrice: prices.reduce((a, b) => a + b) / prices.length });
    }
    closing.clear();
  },
});

/** At each sale, the mean price of that seller's last ten. */
export function q6(site: Site): Stream<SellerMean> {
  return q9(site)
    .keyBy((sale) => sale.seller)
    .process("moving-mean", movingMean);
}
