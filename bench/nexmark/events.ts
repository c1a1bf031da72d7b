/** An auction site's one stream of events. Times are epoch milliseconds, and prices are whole cents. */
export type Event = Person | Auction | Bid;

export interface Person {
  readonly type: "person";
  readonly id: number;
  readonly name: string;
  readonly emailAddress: string;
  readonly creditCard: string;
  readonly city: string;
  readonly state: string;
  readonly dateTime: number;
  readonly extra: string;
}

export interface Auction {
  readonly type: "auction";
  readonly id: number;
  readonly itemName: string;
  readonly description: string;
  readonly initialBid: number;
  readonly reserve: number;
  readonly dateTime: number;
  readonly expires: number;
  /** A person's id. That person may register a little later. */
  readonly seller: number;
  readonly category: number;
  readonly extra: string;
}

export interface Bid {
  readonly type: "bid";
  /** An auction's id. That auction may have expired, or open a little later. */
  readonly auction: number;
  readonly bidder: number;
  readonly price: number;
  readonly channel: string;
  readonly url: string;
  readonly dateTime: number;
  readonly extra: string;
}

export const isPerson = (event: Event): event is Person => event.type === "person";
export const isAuction = (event: Event): event is Auction => event.type === "auction";
export const isBid = (event: Event): event is Bid => event.type === "bid";
