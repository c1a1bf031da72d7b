import { join } from "node:path";
import { afterAll, afterEach, beforeAll, onTestFinished } from "vitest";
import { batchSink } from "../../../src/connectors/kit/sink.js";
import { pipeline } from "../../../src/index.js";
import { tempFolder } from "../../support/temp-folder.js";
import type { HttpFront } from "./http-front.js";

export const PATIENTLY = { timeout: 30_000, interval: 20 };

/** One emulator for a file's tests, whose faults end with each test. */
export function useEmulator<Emulator extends { front: HttpFront; stop(): Promise<void> }>(
  start: () => Promise<Emulator>,
) {
  const emulator = {} as Emulator;
  beforeAll(async () => void Object.assign(emulator, await start()));
  afterEach(async () => {
    emulator.front.meddle = undefined;
    await emulator.front.mend();
  });
  afterAll(() => emulator.stop());
  return emulator;
}

export function ndjson(values) {
  return values.map((value) => `${JSON.stringify(value)}\n`).join("");
}

/** A job that copies a source into `seen`, and can be run again on the same state. */
export function copyJob() {
  const state = join(tempFolder(), "state");
  const seen = [];
  const warnings = [];
  const collect = batchSink({
    settings: {},
    open: () => ({ commit: ({ content }) => void seen.push(...content.values()) }),
  });
  const start = (source, shape = (stream) => stream) => {
    const app = pipeline("copy");
    shape(app.read("in", source)).write("out", collect);
    return inBackground(app, state, warnings);
  };
  return { seen, warnings, start, run: (...given) => start(...given).done };
}

export function inBackground(app, state, warnings = []) {
  const stopping = new AbortController();
  const done = app.run({ state, signal: stopping.signal, onWarning: (message) => warnings.push(message) });
  const stop = () => {
    stopping.abort();
    return done;
  };
  done.catch(() => {});
  onTestFinished(() => stop().then(undefined, () => {}));
  return { done, stop };
}

export function range(from, to) {
  return Array.from({ length: to - from }, (_, index) => from + index);
}
