import { count, customSource, fileSink, pipeline, tumbling } from "millrace";
import { expect, onTestFinished } from "vitest";
import { explain } from "../../src/vitals/explain.js";
import { tempFolder } from "../support/temp-folder.js";

export const PATIENTLY = { timeout: 30_000, interval: 20 };
export const T0 = Date.UTC(2026, 0, 1);
export const at = (seconds, key = "ada") => ({ key, ts: T0 + seconds * 1000 });

export function fromQueue(queue, options = {}) {
  return customSource(queue.connector({ chunkSize: 1000 }), { time: "ts", maxDelay: "5s", ...options });
}

/** `in` > `per-minute` > `out`. */
export function perMinute(source, { node = undefined, keepsRejects = false } = {}) {
  const app = pipeline("minutes");
  const input = app.read("in", source);
  if (keepsRejects) input.rejects.write("bad", fileSink(`${tempFolder()}/bad.ndjson`));
  input
    .keyBy((record) => record.key)
    .window(tumbling("1m"))
    .aggregate("per-minute", { count: count() }, { node })
    .write("out", fileSink(`${tempFolder()}/out.ndjson`));
  return app;
}

/**
 * The same look, had nothing come in for this long. So no test waits for a stall to be old enough. A commit that the
 * look happened to catch in flight would have ended by then.
 */
export function later(vitals, ms = 60_000) {
  const shards = vitals.shards.map((shard) => ({ ...shard, committingSinceMs: undefined }));
  return { ...vitals, shards, atMs: vitals.atMs + ms };
}

/** Starts a run in this process, and stops it when the test ends. */
export async function watched(start) {
  const stopper = new AbortController();
  const warnings = [];
  const seen = { address: undefined };
  let ended: Promise<unknown>;
  const probe = await new Promise((onProbe, reject) => {
    const onListening = (address) => Object.assign(seen, { address });
    ended = start({ signal: stopper.signal, onProbe, onListening, onWarning: (message) => warnings.push(message) });
    ended.catch(reject);
  });
  const stop = () => {
    stopper.abort();
    return ended;
  };
  onTestFinished(() => stop().then(() => {}));
  const stage = async (name) => (await probe.vitals()).stages.find((each) => each.name === name);
  return {
    ...{ probe, warnings, seen, stop, stage },
    received: (name, count) => expect.poll(async () => (await stage(name)).received, PATIENTLY).toBe(count),
    /** Resolves with the causes, once those of a minute later are of just these kinds. */
    async why(kinds, name = undefined) {
      let causes = [];
      const look = async () => {
        const vitals = await probe.vitals();
        // What the commit lets go, such as a sink's write, has not begun.
        if (vitals.shards.some((shard) => shard.committingSinceMs !== undefined)) return "a commit is in flight";
        causes = explain(later(vitals), name).causes;
        return causes.map(({ kind }) => kind);
      };
      await expect.poll(look, PATIENTLY).toEqual(kinds);
      return causes;
    },
  };
}

export const running = (app, more = {}) => watched((options) => app.run({ ...options, ...more }));
