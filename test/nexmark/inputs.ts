import { appendFileSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { generateEvents } from "../../bench/nexmark/generator.js";

/** The wall clock, unless a test moves it. */
export const NOW = Date.UTC(2026, 5, 1, 12, 0, 3);
const BEFORE_MIDNIGHT = Date.UTC(2026, 0, 1, 23, 59, 13);

/** Two minutes around midnight, up to 3 s out of order. */
export const BUSY = [
  ...generateEvents(3000, { seed: 1, startMs: BEFORE_MIDNIGHT, eventsPerSecond: 25, shuffledEvents: 75 }),
];

/** Full of ties and of events on a bound: times are whole seconds, and prices powers of ten. Some channels shout. */
export const COARSE = Array.from(
  generateEvents(3000, { seed: 2, startMs: BEFORE_MIDNIGHT, eventsPerSecond: 20, shuffledEvents: 40 }),
  (event) => {
    const dateTime = Math.floor(event.dateTime / 1000) * 1000;
    if (event.type === "person") return { ...event, dateTime };
    if (event.type === "auction")
      return { ...event, dateTime, expires: (Math.ceil(dateTime / 10_000) + (event.id % 3)) * 10_000 };
    const channel = event.price % 2 ? event.channel.toUpperCase() : event.channel;
    return { ...event, dateTime, channel, price: 10 ** Math.round(Math.log10(event.price)) };
  },
);

/** Ten seconds of each of 25 hours, in order. */
export const HOURLY = Array.from(generateEvents(2500, { seed: 3, startMs: 0, eventsPerSecond: 10 }), (event) => {
  const spread = (ms) => Date.UTC(2026, 0, 1, Math.floor(ms / 10_000)) + (ms % 10_000);
  return { ...event, dateTime: spread(event.dateTime), ...(event.expires && { expires: spread(event.expires) }) };
});

const jsonLines = (rows) => rows.map((row) => `${JSON.stringify(row)}\n`).join("");

/** Appends the events to two files, each noting when it `arrived`, and writes a side file with some keys missing. */
export function writeInput(folder, events, arrived = NOW) {
  const paths = { events: join(folder, "events"), labels: join(folder, "labels.ndjson") };
  mkdirSync(paths.events, { recursive: true });
  for (const part of [0, 1]) {
    const own = events.filter((_, index) => index % 2 === part).map((event) => ({ ...event, arrived }));
    appendFileSync(join(paths.events, `${part}.ndjson`), jsonLines(own));
  }
  const keys = Array.from({ length: 200 }, (_, index) => 1000 + index).filter((key) => key % 7 !== 0);
  writeFileSync(paths.labels, jsonLines(keys.map((key) => ({ key, label: `label ${key}` }))));
  return paths;
}
