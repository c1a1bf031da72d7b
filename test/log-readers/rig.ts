import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { connectLogs } from "../../src/client/index.js";
import { computation, fileSink, pipeline } from "../../src/index.js";
import { startLogServer } from "../../src/runtime/log/log-server.js";
import { jsonLinesOf } from "../support/command.js";
import { tempFolder } from "../support/temp-folder.js";

export { PATIENTLY, readAll } from "../log/servers.js";

/** A log server in this process that can be taken away and brought back, and a folder for jobs. */
export async function logRig(security = {}) {
  const folder = tempFolder();
  const path = (name) => join(folder, name);
  let server: Awaited<ReturnType<typeof startLogServer>> | undefined;
  const address = () => {
    if (!server) throw new Error("it is down");
    return server.address;
  };
  const up = async () => {
    server = await startLogServer({ state: path("logs"), listen: "127.0.0.1:0", security });
  };
  const down = async () => {
    const closing = server?.close();
    server = undefined;
    await closing;
  };
  await up();
  const logs = connectLogs(address, { security });
  const stops = [];
  onTestFinished(async () => {
    await Promise.allSettled(stops.map((stop) => stop()));
    logs.close();
    await down();
  });

  /** Runs a job in the background. */
  const start = (app, state = undefined) => {
    const stopping = new AbortController();
    const stop = () => {
      stopping.abort();
      return job.done;
    };
    const job = { warnings: [], report: undefined, stop };
    job.done = app.run({
      state: state && path(state),
      signal: stopping.signal,
      onWarning: (message) => job.warnings.push(message),
      onProgress: (report) => (job.report = report),
    });
    job.done.catch(() => {});
    stops.push(job.stop);
    return job;
  };
  const lines = (name) => {
    const text = existsSync(path(name)) ? readFileSync(path(name), "utf8") : "";
    return jsonLinesOf(text.slice(0, text.lastIndexOf("\n") + 1));
  };
  /** A pipeline that writes all that it can see of each record. */
  const copying = (source, out, name = "in") => {
    const app = pipeline("copy");
    const stream = app.read(name, source);
    (source.keyed || source.live?.keyed ? stream : stream.keyBy(() => ""))
      .process("show", SHOW)
      .write("out", fileSink(path(out)));
    return Object.assign(app, { stream });
  };
  return { logs, address, up, down, path, start, lines, copying };
}

const SHOW = computation({
  processRecord: (ctx, { key, value, timestamp, due }) => ctx.produce({ key, value, timestamp, due }),
});

/** Records `from` up to `to`, over seven keys. */
export function numbered(from, to) {
  return Array.from({ length: to - from }, (_, n) => ({
    key: `k${(from + n) % 7}`,
    value: from + n,
    timestamp: from + n,
  }));
}

export function valuesByKey(records) {
  const byKey = {};
  for (const { key, value } of records) {
    byKey[key] ??= [];
    byKey[key].push(value);
  }
  return byKey;
}

/** Appends records 0 to 400 to a new log, with two splits and a merge between them. */
export async function fillThroughLineage(logs, log) {
  await logs.create(log, { producers: ["p"] });
  const steps = [() => logs.split(log, 1), () => logs.split(log, 2), () => logs.merge(log, 5, 3), () => {}];
  for (const [index, step] of steps.entries()) {
    const time = { watermark: 100 * index + 100, end: index === 3 };
    await logs.append(log, numbered(100 * index, 100 * index + 100), { producer: "p", ...time });
    await step();
  }
}

/** Makes the log "small", and returns a function that appends until retention has dropped its first records. */
export async function smallLog(logs) {
  await logs.create("small", { retentionBytes: 1000 });
  return async () => {
    const { nextSequence } = (await logs.describe("small")).shards[0];
    await logs.append("small", numbered(1000, 1003));
    await logs.append("small", [{ key: "big", value: "x".repeat(2000) }]);
    const oldest = async () => (await logs.describe("small")).shards[0].oldestSequence;
    await expect.poll(oldest, { timeout: 30_000 }).toBe(nextSequence + 3);
  };
}
