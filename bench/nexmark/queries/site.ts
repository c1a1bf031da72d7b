import type { Stream } from "millrace";
import type { Auction, Bid, Person } from "../events.js";

/** What the queries read. */
export interface Site {
  readonly people: Stream<Person, false>;
  readonly auctions: Stream<Auction, false>;
  readonly bids: Stream<Bid, false>;
  /** Reads a side file, whose rows are older than any event. */
  labels(): Stream<Label, false>;
}

export interface Label {
  readonly key: number;
  readonly label: string;
}
