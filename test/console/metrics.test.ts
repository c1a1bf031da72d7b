import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { freeAddresses } from "../../scripts/faults/processes.js";
import { familyText } from "../../src/console/exposition.js";
import * as list from "../../src/console/metric-list.js";
import { count, fileSource, pipeline } from "../../src/index.js";
import { runNode } from "../../src/runtime/run-node.js";
import { withConsole } from "../../src/runtime/with-console.js";
import { PROJECT_ROOT } from "../support/command.js";
import { tempFolder } from "../support/temp-folder.js";
import { PATIENTLY, START_MS, startKnownJob } from "./known-job.js";
import { ask, total } from "./requests.js";

const read = (path) => readFileSync(join(PROJECT_ROOT, path), "utf8");
const families = Object.values(list).flat();

test("a scrape has the true figures of a known job, and none of its keys", async () => {
  const { url, scrape, stop } = await startKnownJob();
  const text = await scrape();
  const window = String.raw`{pipeline="clicks",stage="per \"minute\" \\\n# é",shard="main.0"`;
  const figure = (name, ...labels) => total(text, `millrace_${name}`, ...labels);
  expect({
    read: figure("records_received_total", 'stage="in"'),
    rejected: figure("records_produced_total", 'stage="in"', 'output="rejects"'),
    taken: figure("records_received_total", window),
    results: figure("records_produced_total", window, 'output="main"'),
    watermark: figure("input_watermark_seconds", window) - START_MS / 1000,
    highest: figure("highest_event_time_seconds", window) - START_MS / 1000,
    withinAMinute: figure("source_lateness_seconds_bucket", 'le="60"'),
    lateness: [figure("source_lateness_seconds_sum"), figure("source_lateness_seconds_count")],
    up: [figure("job_shards"), figure("shard_up"), figure("worker_up")],
  }).toEqual({
    read: 6,
    rejected: 1,
    taken: 5,
    results: 2,
    watermark: 65,
    highest: 70,
    withinAMinute: 4,
    lateness: [67, 5],
    up: [1, 1, 1],
  });
  expect(figure("next_due_time_seconds", window) - START_MS / 1000).toBeCloseTo(120);
  expect(figure("input_watermark_seconds", 'stage="out"')).toBeUndefined();
  expect(text).not.toMatch(/ada|bob|in\.ndjson|NaN|undefined/);
  await stop();
  await expect(ask(`${url}healthz`)).rejects.toThrow("ECONNREFUSED");
});

test("a histogram is cumulative and in seconds, and infinities are spelt as Prometheus does", () => {
  expect(
    familyText({ name: "h", type: "histogram", help: "H." }, [
      [{ a: "b" }, { boundsMs: [0.25, 1000], counts: [1, 2, 4], sumMs: 9500 }],
    ]),
  ).toBe(`# HELP h H.
# TYPE h histogram
h_bucket{a="b",le="0.00025"} 1
h_bucket{a="b",le="1"} 3
h_bucket{a="b",le="+Inf"} 7
h_sum{a="b"} 9.5
h_count{a="b"} 7
`);
  expect(familyText({ name: "g", type: "gauge", help: "G." }, [[{}, -Infinity]])).toMatch(/\ng -Inf\n$/);
});

test("a process is alive before it is ready, and no longer ready once it is told to stop", async () => {
  const stopping = new AbortController();
  let url: string;
  const probes = async () =>
    Promise.all(
      ["healthz", "readyz"].map(async (path) => {
        const { status, body } = await ask(url + path);
        return `${status} ${body.trim()}`;
      }),
    );
  const seen = await withConsole(
    { console: "0", signal: stopping.signal, onConsole: (given) => (url = given) },
    async (options) => {
      const starting = [...(await probes()), total((await ask(`${url}metrics`)).body, "millrace_ready")];
      options.onProbe({ ownVitals: async () => ({}) });
      options.onProgress({});
      const running = await probes();
      stopping.abort();
      return [starting, running, await probes()];
    },
  );
  expect(seen).toEqual([
    ["200 alive", "503 starting", 0],
    ["200 alive", "200 ready"],
    ["200 alive", "503 stopping"],
  ]);
});

test.each(["http", 65_536, -1, 1.5, ""])("%j is no port for a console", async (console) => {
  await expect(withConsole({ console }, expect.unreachable)).rejects.toThrow(/give a port up to 65535/);
});

test("each node reports only its own shards", async () => {
  const app = pipeline("two");
  app
    .read("in", fileSource(join(tempFolder({ "in.ndjson": '{"k":1}\n{"k":2}\n' }), "in.ndjson"), { follow: true }))
    .keyBy(({ k }) => k)
    .aggregate("totals", { count: count() });
  const addresses = await freeAddresses(4);
  const names = ["in", "totals"];
  const config = { isolate: true, nodes: new Map(names.map((name, index) => [name, addresses[index]])) };
  const stopping = new AbortController();
  const runs = names.map((name, index) =>
    withConsole({ console: addresses[2 + index], signal: stopping.signal, onWarning() {} }, (options) =>
      runNode(app.topology(), config, name, options),
    ),
  );
  const figuresAt = async (address) => {
    const { body } = await ask(`http://${address}/metrics`);
    return [body.match(/^millrace_(shard_up|records_received_total).*/gm), total(body, "millrace_job_shards")];
  };
  const expected = (name) => [
    [
      `millrace_shard_up{pipeline="two",shard="${name}.0"} 1`,
      `millrace_records_received_total{pipeline="two",stage="${name}",shard="${name}.0"} 2`,
    ],
    2,
  ];
  try {
    await expect.poll(() => Promise.all(addresses.slice(2).map(figuresAt)), PATIENTLY).toEqual(names.map(expected));
  } finally {
    stopping.abort();
    await Promise.all(runs);
  }
});

test.each(["deploy/prometheus/alerts.yaml", "deploy/grafana/dashboard.json"])(
  "%s names only metrics that we export",
  (path) => {
    const exported = families.map(({ name, type }) => (type === "histogram" ? `${name}_bucket` : name));
    const named = read(path).match(/millrace_\w+/g);
    expect(named.length).toBeGreaterThan(10);
    expect(named.filter((name) => !exported.includes(name))).toEqual([]);
  },
);

test("the manual names every metric", () => {
  const manual = read("docs/monitoring.md");
  expect(families.filter(({ name }) => !manual.includes(`\`${name.replace("millrace_", "")}\``))).toEqual([]);
});
