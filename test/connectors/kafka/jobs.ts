import { expect, onTestFinished } from "vitest";
import { customSource } from "../../../src/connectors/kit/source.js";
import { pipeline } from "../../../src/index.js";
import { testSink } from "../../../src/testing/index.js";

export const range = (from, to) => Array.from({ length: to - from }, (_, index) => from + index);
export const eventually = (read) => expect.poll(read, { timeout: 30_000, interval: 5 });

/** Runs a pipeline until it ends or is stopped. `done` gives its error, if it fails. */
export function start(app, state = undefined) {
  const stopping = new AbortController();
  const warnings = [];
  const done = app.run({ state, signal: stopping.signal, onWarning: (text) => warnings.push(text) }).then(
    () => undefined,
    (error) => error,
  );
  const stop = () => {
    stopping.abort();
    return done;
  };
  onTestFinished(async () => void (await stop()));
  return { done, stop, warnings };
}

/** Copies a source to `out`, which a later run on the same state may be given again. */
export function reading(source, state = undefined, out = testSink()) {
  const app = pipeline("job");
  app.read("in", source).write("out", out);
  return { out, ...start(app, state) };
}

/** Writes a list, which may have grown since the last run on the same state, `step` values at a time. */
export function writing(values, sink, state = undefined, { step = 10, letters = undefined } = {}) {
  async function* read(_, from = 0) {
    for (let at = from; at < values.length; at += step) {
      yield { values: structuredClone(values.slice(at, at + step)), position: Math.min(at + step, values.length) };
    }
  }
  const list = { name: "list", connect: () => ({ partitions: () => ["all"], read }) };
  const app = pipeline("job");
  const written = app.read("in", customSource(list, { keepOpen: true })).write("out", sink);
  if (letters) written.deadLetters.write("letters", letters);
  return start(app, state);
}
