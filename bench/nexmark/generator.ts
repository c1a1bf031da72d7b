import { seededRandom, writePartitions } from "../inputs.js";
import type { Auction, Bid, Event, Person } from "./events.js";

export interface GeneratorOptions {
  readonly seed?: number;
  readonly startMs?: number;
  /** In event time. */
  readonly eventsPerSecond?: number;
  /** Each run of this many events is shuffled. The default, 1, keeps them in order. */
  readonly shuffledEvents?: number;
}

/** Every round of events is one person, then three auctions, then bids. */
const ROUND_EVENTS = 50;
const ROUND_AUCTIONS = 3;
const FIRST_ID = 1000;
const FIRST_CATEGORY = 10;
const CATEGORIES = 5;
const ACTIVE_PEOPLE = 1000;
const OPEN_AUCTIONS = 100;
/** An event may name a person or auction this many ids before it appears, so a join must wait on either side. */
const LEAD_IDS = 10;
/** The hot auction, seller and bidder change every so many ids. */
const HOT_SPAN_IDS = 100;
const COLD_CHANNELS = 10_000;
const HOT_CHANNELS = ["Google", "Facebook", "Baidu", "Apple"];
const STATES = ["AZ", "CA", "ID", "OR", "WA", "WY"];
const CITIES = ["Tucson", "Fresno", "Nampa", "Eugene", "Tacoma", "Casper", "Yuma", "Salem"];
const GIVEN_NAMES = ["Ada", "Bruno", "Chidi", "Dana", "Emil", "Farah", "Goran", "Hana"];
const FAMILY_NAMES = ["Ito", "Jensen", "Kaya", "Lopez", "Moreau", "Novak", "Okafor", "Park"];
const LETTER_POOL_CHARS = 1 << 16;

/**
 * The first `count` events of the auction site. The same options give the same events.
 *
 * @example
 * const events = [...generateEvents(5000, { seed: 7, eventsPerSecond: 50, shuffledEvents: 100 })];
 */
export function* generateEvents(count: number, options: GeneratorOptions = {}): Generator<Event, void> {
  const { seed = 1, startMs = Date.UTC(2026, 0, 1), eventsPerSecond = 10_000, shuffledEvents = 1 } = options;
  const site = new AuctionSite(seededRandom(seed), startMs, eventsPerSecond);
  // Its own sequence, so that shuffling changes the order of the events and nothing else.
  const random = seededRandom(~seed);
  for (let made = 0; made < count; ) {
    const group: Event[] = [];
    while (group.length < shuffledEvents && made < count) {
      group.splice(Math.floor(random() * (group.length + 1)), 0, site.event(made++));
    }
    yield* group;
  }
}

/** The race's input: JSON lines in two files. */
export function writeNexmarkEvents(folder: string, count: number): void {
  const events = generateEvents(count);
  writePartitions(folder, count, () => `${JSON.stringify(events.next().value)}\n`);
}

class AuctionSite {
  private people = 0;
  private auctions = 0;
  private readonly letterPool: string;

  constructor(
    private readonly random: () => number,
    private readonly startMs: number,
    private readonly eventsPerSecond: number,
  ) {
    const letters = Array.from({ length: LETTER_POOL_CHARS }, () => 0x61 + this.below(26));
    this.letterPool = Buffer.from(letters).toString();
  }

  /** Call it with 0, 1, 2 and so on. */
  event(index: number): Event {
    const dateTime = this.startMs + this.durationMs(index);
    const place = index % ROUND_EVENTS;
    if (place === 0) return this.person(dateTime);
    return place <= ROUND_AUCTIONS ? this.auction(dateTime) : this.bid(dateTime);
  }

  private person(dateTime: number): Person {
    return {
      type: "person",
      id: FIRST_ID + this.people++,
      name: `${this.pick(GIVEN_NAMES)} ${this.pick(FAMILY_NAMES)}`,
      emailAddress: `${this.letters(7)}@${this.letters(5)}.example`,
      creditCard: Array.from({ length: 4 }, () => String(this.below(10_000)).padStart(4, "0")).join(" "),
      city: this.pick(CITIES),
      state: this.pick(STATES),
      dateTime,
      extra: this.letters(130),
    };
  }

  private auction(dateTime: number): Auction {
    const initialBid = this.price();
    // An auction that lasts this long sees OPEN_AUCTIONS others open.
    const meanLengthMs = this.durationMs((OPEN_AUCTIONS * ROUND_EVENTS) / ROUND_AUCTIONS);
    return {
      type: "auction",
      id: FIRST_ID + this.auctions++,
      itemName: this.letters(12),
      description: this.letters(50),
      initialBid,
      reserve: initialBid + this.price(),
      dateTime,
      expires: dateTime + 1 + this.below(2 * meanLengthMs),
      seller: this.random() < 0.75 ? hotId(this.people) : this.recentId(this.people, ACTIVE_PEOPLE),
      category: FIRST_CATEGORY + this.below(CATEGORIES),
      extra: this.letters(390),
    };
  }

  private bid(dateTime: number): Bid {
    const channelId = this.random() < 0.5 ? undefined : this.below(COLD_CHANNELS);
    const tracking = channelId !== undefined && this.random() < 0.9 ? `&channel_id=${channelId}` : "";
    const folders = `${this.letters(4)}/${this.letters(4)}/${this.letters(4)}`;
    return {
      type: "bid",
      auction: this.random() < 0.5 ? hotId(this.auctions) : this.recentId(this.auctions, OPEN_AUCTIONS),
      // The hot bidder is the person after the hot seller.
      bidder: this.random() < 0.75 ? hotId(this.people) + 1 : this.recentId(this.people, ACTIVE_PEOPLE),
      price: this.price(),
      channel: channelId === undefined ? this.pick(HOT_CHANNELS) : `channel-${channelId}`,
      url: `https://www.example.com/${folders}/item.htm?query=1${tracking}`,
      dateTime,
      extra: this.letters(68),
    };
  }

  /** One of the latest `active` ids of the `issued` so far, or one of the next few. */
  private recentId(issued: number, active: number): number {
    const oldest = Math.max(issued - active, 0);
    return FIRST_ID + oldest + this.below(issued - oldest + LEAD_IDS);
  }

  private durationMs(events: number): number {
    return Math.floor((events * 1000) / this.eventsPerSecond);
  }

  private price(): number {
    return Math.round(100 * 10 ** (6 * this.random()));
  }

  /** Within a fifth of `meanLength`. */
  private letters(meanLength: number): string {
    const length = Math.round(meanLength * (0.8 + 0.4 * this.random()));
    const start = this.below(LETTER_POOL_CHARS - length);
    return this.letterPool.slice(start, start + length);
  }

  private pick(choices: readonly string[]): string {
    return choices[this.below(choices.length)]!;
  }

  private below(limit: number): number {
    return Math.floor(this.random() * limit);
  }
}

function hotId(issued: number): number {
  return FIRST_ID + Math.floor((issued - 1) / HOT_SPAN_IDS) * HOT_SPAN_IDS;
}
