// Queries that look at one bid at a time. They need no state.
import type { Stream } from "millrace";
import type { Bid } from "../events.js";
import { dayOf, minuteOf } from "./dates.js";
import type { Site } from "./site.js";

export type BidRow = Pick<Bid, "auction" | "bidder" | "price" | "dateTime" | "extra">;

export function bidRow({ auction, bidder, price, dateTime, extra }: Bid): BidRow {
  return { auction, bidder, price, dateTime, extra };
}

/** Every bid. */
export function q0({ bids }: Site): Stream<BidRow> {
  return bids.map(bidRow);
}

/** Every bid, with its price in another currency. */
export function q1({ bids }: Site): Stream<BidRow> {
  return bids.map((bid) => ({ ...bidRow(bid), price: converted(bid.price) }));
}

/** The prices bid at a sample of the auctions. */
export function q2({ bids }: Site): Stream<Pick<Bid, "auction" | "price">> {
  return bids.filter((bid) => bid.auction % 123 === 0).map(({ auction, price }) => ({ auction, price }));
}

/** Every bid, with the day and minute to file it under. */
export function q10({ bids }: Site): Stream<BidRow & { day: string; minute: string }> {
  return bids.map((bid) => ({ ...bidRow(bid), day: dayOf(bid.dateTime), minute: minuteOf(bid.dateTime) }));
}

/** Large bids, each with its time of day and the number of letters `c` in its text. */
export function q14({ bids }: Site): Stream<BidRow & { timeOfDay: string; letters: number }> {
  return bids
    .map((bid) => ({ ...bidRow(bid), price: converted(bid.price) }))
    .filter(({ price }) => price > 1_000_000 && price < 50_000_000)
    .map((bid) => ({ ...bid, timeOfDay: timeOfDay(bid.dateTime), letters: bid.extra.split("c").length - 1 }));
}

const CHANNEL_IDS = new Map(Object.entries({ apple: "0", google: "1", facebook: "2", baidu: "3" }));

/** The bids whose channel has an id: a well-known one, or one in the URL. */
export function q21({ bids }: Site): Stream<BidRow & { channel: string; channelId: string }> {
  return bids.flatMap((bid) => {
    const channelId = CHANNEL_IDS.get(bid.channel.toLowerCase()) ?? new URL(bid.url).searchParams.get("channel_id");
    return channelId === null ? [] : [{ ...bidRow(bid), channel: bid.channel, channelId }];
  });
}

/** Every bid, with the first three folders of its URL. */
export function q22({ bids }: Site): Stream<BidRow & Record<"dir1" | "dir2" | "dir3", string | undefined>> {
  return bids.map((bid) => {
    const [, dir1, dir2, dir3] = new URL(bid.url).pathname.split("/");
    return { ...bidRow(bid), dir1, dir2, dir3 };
  });
}

/** Times 0.908. The product of whole numbers is exact, so the result has three decimals at most. */
function converted(price: number): number {
  return (price * 908) / 1000;
}

function timeOfDay(timestamp: number): string {
  const hour = new Date(timestamp).getUTCHours();
  if (hour >= 8 && hour <= 18) return "day";
  return hour >= 20 || hour <= 6 ? "night" : "other";
}
