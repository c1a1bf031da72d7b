// Queries over windows of time. Each result comes once, when its window closes.
import { count, type Stream, session, sliding, top, tumbling } from "millrace";
import { type BidRow, bidRow } from "./filters.js";
import type { Site } from "./site.js";

const TEN_SECONDS_MS = 10_000;

/** Every 2 s, the auctions that had the most bids in the last 10 s. */
export function q5({ bids }: Site): Stream<{ start: Date; auction: number; bids: number }> {
  return bids
    .keyBy((bid) => bid.auction)
    .window(sliding("10s", "2s"))
    .aggregate("bids-per-auction", { bids: count() })
    .acrossKeys("hottest", { hottest: top(1, (auction) => auction.bids, { ties: true }) })
    .flatMap(({ start, hottest }) => hottest.map(({ key, bids }) => ({ start, auction: Number(key), bids })));
}

/** The highest bids of every 10 s. */
export function q7({ bids }: Site): Stream<BidRow> {
  const windows = bids
    .window(tumbling(TEN_SECONDS_MS))
    .aggregate("highest", { highest: top(1, (bid) => bid.price, { ties: true }) });

  // Nexmark also takes a bid of that price at the window's very end, which is 1 ms after the result's timestamp.
  const atAnEnd = bids.filter((bid) => bid.dateTime % TEN_SECONDS_MS === 0).keyBy((bid) => bid.price);
  const equalled = windows
    .map(({ highest }) => highest[0]!.price)
    .keyBy((price) => price)
    .join("equalled", atAnEnd, { within: { before: 0, after: 1 } })
    .map(({ right }) => right);

  return windows
    .flatMap(({ highest }) => highest)
    .union(equalled)
    .map(bidRow);
}

/** The people who opened an auction in the same 10 s in which they registered. */
export function q8({ people, auctions }: Site): Stream<{ id: number; name: string; start: Date }> {
  const window = tumbling("10s");
  // One record for each seller and window, so that a person matches once.
  const sellers = auctions
    .keyBy((auction) => auction.seller)
    .window(window)
    .aggregate("sellers", { auctions: count() });
  return people
    .map(({ id, name }) => ({ id, name }))
    .keyBy((person) => person.id)
    .join("new-sellers", sellers, { window })
    .map(({ left, start }) => ({ ...left, start }));
}

interface BidCount {
  readonly bidder: number;
  readonly bids: number;
  readonly start: Date;
  readonly end: Date;
}

/** How many bids each bidder made before each pause of 10 s. */
export function q11({ bids }: Site): Stream<BidCount> {
  return bids
    .keyBy((bid) => bid.bidder)
    .window(session("10s"))
    .aggregate("sessions", { bids: count() })
    .map(({ key, bids, start, end }) => ({ bidder: Number(key), bids, start, end }));
}

/** How many bids each bidder made in every 10 s of the wall clock. Its source has no `time`. */
export function q12({ bids }: Site): Stream<BidCount> {
  return bids
    .keyBy((bid) => bid.bidder)
    .window(tumbling("10s"))
    .aggregate("arrivals", { bids: count() })
    .map(({ key, bids, start, end }) => ({ bidder: Number(key), bids, start, end }));
}
