// Writes the made-up sample: node examples/data/generate.mjs > examples/data/usage.csv
// Three days of metered API calls, out of order by up to ten minutes; about one in twelve is sent twice.
const START_MS = Date.UTC(2026, 0, 5);
const SPAN_MS = 3 * 86_400_000;
const DISORDER_MS = 600_000;
const EVENTS = 600;
const CUSTOMERS = ["acme", "acme", "acme", "globex", "globex", "initech"];
const ENDPOINTS = ["/search", "/translate", "/summarise"];

let state = 2026;
function below(limit) {
  state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
  return Math.floor((state / 2 ** 32) * limit);
}
const oneOf = (choices) => choices[below(choices.length)];

const deliveries = [];
for (let index = 0; index < EVENTS; index++) {
  const timeMs = START_MS + Math.floor((index * SPAN_MS) / EVENTS) + below(400_000);
  const amount = ((1 + below(400)) / 100).toFixed(2);
  const cells = [`evt-${1000 + index}`, new Date(timeMs).toISOString(), oneOf(CUSTOMERS), oneOf(ENDPOINTS), amount];
  const copies = below(12) === 0 ? 2 : 1;
  for (let copy = 0; copy < copies; copy++) deliveries.push({ atMs: timeMs + below(DISORDER_MS), cells });
}

console.log("id,time,customer,endpoint,amount");
for (const { cells } of deliveries.sort((a, b) => a.atMs - b.atMs)) console.log(cells.join(","));
