import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { count, fileSink, fileSource, pipeline, tumbling } from "../../src/index.js";
import { tempFolder } from "../support/temp-folder.js";
import { ask, total } from "./requests.js";

export const START_MS = Date.UTC(2026, 0, 1);
const ODD_NAME = 'per "minute" \\\n# é';
export const PATIENTLY = { timeout: 30_000 };

/** A live job that has read 5 records and a bad line, closed 2 windows, and found 1 record late. */
export async function startKnownJob() {
  const clicks = [
    ["ada", 0],
    ["bob", 1],
    ["ada", 2],
    ["ada", 70],
    ["bob", 3],
  ];
  const lines = clicks.map(([user, second]) => JSON.stringify({ user, ts: START_MS + second * 1000 }));
  const cwd = tempFolder({ "in.ndjson": `${lines.join("\n")}\nnot json\n` });
  const app = pipeline("clicks");
  const read = app.read("in", fileSource(join(cwd, "in.ndjson"), { time: "ts", maxDelay: "5s", follow: true }));
  read.rejects.write("bad", fileSink(join(cwd, "bad.ndjson")));
  read
    .keyBy((click) => click.user)
    .window(tumbling("1m"))
    .aggregate(ODD_NAME, { count: count() })
    .write("out", fileSink(join(cwd, "out.ndjson")));
  const stopping = new AbortController();
  let ended: Promise<unknown>;
  const url = await new Promise<string>((onConsole, reject) => {
    ended = app.run({ console: 0, onConsole, signal: stopping.signal, onWarning() {} });
    ended.catch(reject);
  });
  const stop = () => {
    stopping.abort();
    return ended;
  };
  onTestFinished(stop);
  const scrape = async () => (await ask(`${url}metrics`)).body;
  const isSettled = (text) =>
    total(text, "millrace_ready") === 1 &&
    total(text, "millrace_records_received_total", 'stage="out"') === 2 &&
    total(text, "millrace_records_produced_total", 'output="late"') === 1 &&
    total(text, "millrace_source_partitions", 'state="silent"') === 1;
  await expect.poll(scrape, PATIENTLY).toSatisfy(isSettled);
  return { url, scrape, stop };
}
