import { forEachLine, writeResult } from "./lines.mjs";

const GAP_MS = 5000;
const eventsByKey = new Map();

await forEachLine((line) => {
  const { ts, key, value } = JSON.parse(line);
  const events = eventsByKey.get(key);
  if (events) events.push({ ts, value });
  else eventsByKey.set(key, [{ ts, value }]);
});

for (const [key, events] of eventsByKey) {
  const sessions = [];
  for (const { ts, value } of events.sort((a, b) => a.ts - b.ts)) {
    if (sessions.length === 0 || ts >= sessions.at(-1).end) sessions.push({ start: ts, end: 0, count: 0, sum: 0 });
    const session = sessions.at(-1);
    session.end = ts + GAP_MS;
    session.count++;
    session.sum += value;
  }
  for (const { start, end, count, sum } of sessions) {
    writeResult({ key, start: new Date(start), end: new Date(end), count, sum_value: sum });
  }
}
