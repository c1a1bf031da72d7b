// Queries whose rows are revised as bids come in. A later row replaces the earlier ones of its key.
import { calendar, count, distinct, last, max, mean, min, type Stream, sum, top } from "millrace";
import type { Bid } from "../events.js";
import { dayOf, minuteOf } from "./dates.js";
import { type BidRow, bidRow } from "./filters.js";
import type { Site } from "./site.js";

type Row = Readonly<Record<string, unknown>>;

const DAY = calendar("1d");
const AS_IT_FILLS = { early: { every: "1s" } } as const;

const isLow = (bid: Bid): boolean => bid.price < 10_000;
const isHigh = (bid: Bid): boolean => bid.price >= 1_000_000;
const isMiddle = (bid: Bid): boolean => !isLow(bid) && !isHigh(bid);

const BID_COUNTS = {
  bids: count(),
  lowBids: sum((bid: Bid) => Number(isLow(bid))),
  middleBids: sum((bid: Bid) => Number(isMiddle(bid))),
  highBids: sum((bid: Bid) => Number(isHigh(bid))),
};

/** An aggregate skips `null`, which does the work of SQL's `FILTER`. */
const ACTIVITY = {
  ...BID_COUNTS,
  bidders: distinct((bid: Bid) => bid.bidder),
  lowBidders: distinct((bid: Bid) => (isLow(bid) ? bid.bidder : null)),
  middleBidders: distinct((bid: Bid) => (isMiddle(bid) ? bid.bidder : null)),
  highBidders: distinct((bid: Bid) => (isHigh(bid) ? bid.bidder : null)),
  auctions: distinct((bid: Bid) => bid.auction),
  lowAuctions: distinct((bid: Bid) => (isLow(bid) ? bid.auction : null)),
  middleAuctions: distinct((bid: Bid) => (isMiddle(bid) ? bid.auction : null)),
  highAuctions: distinct((bid: Bid) => (isHigh(bid) ? bid.auction : null)),
};

/** Each day's bids, bidders and auctions, in all and by price. */
export function q15({ bids }: Site): Stream<Row> {
  return bids
    .window(DAY, AS_IT_FILLS)
    .aggregate("days", ACTIVITY)
    .map(({ start, end, timing, revision, ...activity }) => ({ day: dayOf(start.getTime()), ...activity }));
}

/** The same for each channel, with the minute of its latest bid. */
export function q16({ bids }: Site): Stream<Row> {
  return bids
    .keyBy((bid) => bid.channel)
    .window(DAY, AS_IT_FILLS)
    .aggregate("channel-days", { latest: last((bid) => bid.dateTime), ...ACTIVITY })
    .map(({ key, start, end, timing, revision, latest, ...activity }) => {
      return { channel: key, day: dayOf(start.getTime()), minute: minuteOf(latest!), ...activity };
    });
}

/** Each auction's bids and prices, by day. */
export function q17({ bids }: Site): Stream<Row> {
  const price = (bid: Bid): number => bid.price;
  const prices = { minPrice: min(price), maxPrice: max(price), meanPrice: mean(price), sumPrice: sum(price) };
  return bids
    .keyBy((bid) => bid.auction)
    .window(DAY, AS_IT_FILLS)
    .aggregate("auction-days", { ...BID_COUNTS, ...prices })
    .map(({ key, start, end, timing, revision, ...figures }) => {
      return { auction: Number(key), day: dayOf(start.getTime()), ...figures };
    });
}

/** Each bidder's latest bid at each auction. */
export function q18({ bids }: Site): Stream<BidRow> {
  return bids
    .keyBy((bid) => `${bid.bidder} ${bid.auction}`)
    .aggregate("latest", { bid: last(bidRow) })
    .map(({ bid }) => bid!);
}

/** Each auction's ten highest bids. */
export function q19({ bids }: Site): Stream<BidRow & { rank: number }> {
  return bids
    .map(bidRow)
    .keyBy((bid) => bid.auction)
    .aggregate("leaders", { leaders: top(10, (bid) => bid.price) })
    .flatMap(({ leaders }) => leaders.map((bid, index) => ({ ...bid, rank: index + 1 })));
}
