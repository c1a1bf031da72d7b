// node nexmark.mjs IN_DIR OUT_FILE QUERY. With all of the input at hand, nothing has to wait for a watermark.
import { forEachLine, writeResult } from "./lines.mjs";

const WINDOW_MS = 10_000;
const SLIDE_MS = 2000;
const floorTo = (time, stepMs) => time - (time % stepMs);
const bidRow = ({ auction, bidder, price, dateTime, extra }) => ({ auction, bidder, price, dateTime, extra });

function read(visitors) {
  return forEachLine((line) => {
    const event = JSON.parse(line);
    visitors[event.type]?.(event);
  });
}

function entry(map, key, make) {
  if (!map.has(key)) map.set(key, make());
  return map.get(key);
}

function countIn(windows, start, key) {
  const counts = entry(windows, start, () => new Map());
  counts.set(key, (counts.get(key) ?? 0) + 1);
}

const writeBids = (bidder, bids, start, end) =>
  writeResult({ bidder, bids, start: new Date(start), end: new Date(end) });

const QUERIES = {
  q0: () => read({ bid: (bid) => writeResult(bidRow(bid)) }),
  q1: () => read({ bid: (bid) => writeResult({ ...bidRow(bid), price: (bid.price * 908) / 1000 }) }),
  q2: () => read({ bid: ({ auction, price }) => auction % 123 === 0 && writeResult({ auction, price }) }),

  async q3() {
    const [people, auctions] = [new Map(), []];
    await read({
      person: (person) => ["OR", "ID", "CA"].includes(person.state) && people.set(person.id, person),
      auction: (auction) => auction.category === 10 && auctions.push(auction),
    });
    for (const { id, seller } of auctions) {
      const person = people.get(seller);
      if (person) writeResult({ name: person.name, city: person.city, state: person.state, auction: id });
    }
  },

  async q5() {
    const windows = new Map();
    await read({
      bid({ auction, dateTime }) {
        const last = floorTo(dateTime, SLIDE_MS);
        for (let start = last; start > last - WINDOW_MS; start -= SLIDE_MS) countIn(windows, start, auction);
      },
    });
    for (const [start, counts] of windows) {
      const most = [...counts.values()].reduce((one, other) => Math.max(one, other));
      for (const [auction, bids] of counts) if (bids === most) writeResult({ start: new Date(start), auction, bids });
    }
  },

  async q7() {
    const [highest, atAnEnd] = [new Map(), []];
    await read({
      bid(bid) {
        if (bid.dateTime % WINDOW_MS === 0) atAnEnd.push(bid);
        const bids = entry(highest, floorTo(bid.dateTime, WINDOW_MS), () => []);
        if (bids.length > 0 && bid.price > bids[0].price) bids.length = 0;
        if (bids.length === 0 || bid.price === bids[0].price) bids.push(bid);
      },
    });
    const equalled = atAnEnd.filter(({ dateTime, price }) => highest.get(dateTime - WINDOW_MS)?.[0].price === price);
    for (const bid of [...highest.values(), equalled].flat()) writeResult(bidRow(bid));
  },

  async q8() {
    const [people, sellers] = [[], new Map()];
    await read({
      person: ({ id, name, dateTime }) => people.push({ id, name, start: floorTo(dateTime, WINDOW_MS) }),
      auction: ({ seller, dateTime }) => countIn(sellers, floorTo(dateTime, WINDOW_MS), seller),
    });
    for (const { id, name, start } of people) {
      if (sellers.get(start)?.has(id)) writeResult({ id, name, start: new Date(start) });
    }
  },

  async q11() {
    const timesByBidder = new Map();
    await read({ bid: ({ bidder, dateTime }) => entry(timesByBidder, bidder, () => []).push(dateTime) });
    for (const [bidder, times] of timesByBidder) {
      times.sort((one, other) => one - other);
      for (let first = 0, last = 0; last < times.length; last++) {
        if (times[last + 1] < times[last] + WINDOW_MS) continue;
        writeBids(bidder, last - first + 1, times[first], times[last] + WINDOW_MS);
        first = last + 1;
      }
    }
  },

  async q12() {
    const windows = new Map();
    await read({ bid: ({ bidder }) => countIn(windows, floorTo(Date.now(), WINDOW_MS), bidder) });
    for (const [start, counts] of windows) {
      for (const [bidder, bids] of counts) writeBids(bidder, bids, start, start + WINDOW_MS);
    }
  },
};

await QUERIES[process.argv[4]]();
