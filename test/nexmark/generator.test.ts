import { expect, test } from "vitest";
import { isAuction, isBid, isPerson } from "../../bench/nexmark/events.js";
import { generateEvents } from "../../bench/nexmark/generator.js";

const events = [...generateEvents(20_000)];
const [people, auctions, bids] = [isPerson, isAuction, isBid].map((is) => events.filter(is));
const share = (values, holds) => values.filter(holds).length / values.length;
const texts = (count, options) => Array.from(generateEvents(count, options), (event) => JSON.stringify(event));

test("the seed decides the events", () => {
  expect(texts(200, { seed: 5 })).toEqual(texts(200, { seed: 5 }));
  expect(texts(200, { seed: 5 })).not.toEqual(texts(200, { seed: 6 }));
});

test("shuffling moves events within their group, and changes none", () => {
  const [inOrder, shuffled] = [texts(250), texts(250, { shuffledEvents: 100 })];
  expect(shuffled).toHaveLength(250);
  for (const start of [0, 100, 200]) {
    const [expected, actual] = [inOrder, shuffled].map((all) => all.slice(start, start + 100));
    expect(actual).not.toEqual(expected);
    expect(actual.toSorted()).toEqual(expected.toSorted());
  }
});

test("the events have Nexmark's proportions, rate, ids and categories", () => {
  expect([people.length, auctions.length, bids.length]).toEqual([400, 1200, 18_400]);
  expect(events.at(-1).dateTime - events[0].dateTime).toBe(1999);
  for (const kind of [people, auctions]) expect(kind.map(({ id }) => id)).toEqual(kind.map((_, at) => 1000 + at));
  expect(new Set(auctions.map(({ category }) => category))).toEqual(new Set([10, 11, 12, 13, 14]));
  expect(new Set(people.map(({ state }) => state))).toEqual(new Set(["AZ", "CA", "ID", "OR", "WA", "WY"]));
});

test("the events have Nexmark's skew", () => {
  expect(share(bids, ({ auction }) => auction % 100 === 0)).toBeCloseTo(0.5, 1);
  expect(share(bids, ({ bidder }) => bidder % 100 === 1)).toBeCloseTo(0.75, 1);
  expect(share(auctions, ({ seller }) => seller % 100 === 0)).toBeCloseTo(0.75, 1);
  expect(share(bids, ({ channel }) => !channel.startsWith("channel-"))).toBeCloseTo(0.5, 1);
  for (const power of [2, 3, 4, 5, 6, 7, 8]) {
    expect(share(bids, ({ price }) => price < 10 ** power)).toBeCloseTo((power - 2) / 6, 1);
  }
  const then = events[10_000].dateTime;
  const open = auctions.filter(({ dateTime, expires }) => dateTime <= then && then <= expires);
  expect(Math.abs(open.length - 100)).toBeLessThan(20);
});
