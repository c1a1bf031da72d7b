// Queries that add to each record what another stream knows about its key.
// A join stores the records that it holds, so each side is first cut down to the fields in use.
import type { Stream } from "millrace";
import type { Auction } from "../events.js";
import { type BidRow, bidRow } from "./filters.js";
import type { Site } from "./site.js";

const LOCAL_STATES = new Set(["OR", "ID", "CA"]);

/** Who in three states is selling in category 10. */
export function q3({ people, auctions }: Site): Stream<{ name: string; city: string; state: string; auction: number }> {
  const locals = people
    .filter((person) => LOCAL_STATES.has(person.state))
    .keyBy((person) => person.id)
    .map(({ name, city, state }) => ({ name, city, state }));
  const offers = auctions
    .filter((auction) => auction.category === 10)
    .keyBy((auction) => auction.seller)
    .map((auction) => auction.id);
  return locals.join("sellers", offers, { within: "forever" }).map(({ left, right }) => ({ ...left, auction: right }));
}

/** Every bid, with a value from a table that does not change. */
export function q13({ bids, labels }: Site): Stream<BidRow & { label: string }> {
  const table = labels().keyBy((row) => row.key);
  return bids
    .map(bidRow)
    .keyBy((bid) => bid.auction % 10_000)
    .asOfJoin("labelled", table)
    .map(({ left, right }) => ({ ...left, label: right.label }));
}

type Lot = Pick<Auction, "itemName" | "description" | "initialBid" | "reserve" | "expires" | "seller">;

/** The bids in category 10, each with its auction's details. */
export function q20({ auctions, bids }: Site): Stream<BidRow & Lot> {
  const lots = auctions
    .filter((auction) => auction.category === 10)
    .keyBy((auction) => auction.id)
    .map(({ itemName, description, initialBid, reserve, expires, seller }) => {
      return { itemName, description, initialBid, reserve, expires, seller };
    });
  return bids
    .map(bidRow)
    .keyBy((bid) => bid.auction)
    .join("lots", lots, { within: "forever" })
    .map(({ left, right }) => ({ ...left, ...right }));
}
