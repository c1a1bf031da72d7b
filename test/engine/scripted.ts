import { computation, pipeline } from "millrace";
import { testJob, testSink, testSource } from "millrace/testing";

/** One computation between a test source and a test sink. Records are keyed by their `key` field, if they have one. */
export async function scripted(handlers, { source: sourceOptions, deadLetters, ...options } = {}) {
  const app = pipeline("test");
  const input = testSource(sourceOptions);
  const out = testSink();
  const letters = testSink();
  const results = app
    .read("in", input)
    .keyBy((value) => value?.key ?? "k")
    .process("stage", computation(handlers));
  results.write("out", out);
  if (deadLetters) results.deadLetters.write("letters", letters);
  const job = await testJob(app, options);
  return {
    job,
    input,
    out,
    letters,
    send: (value, timestamp = 0, partition = undefined) => job.send(input, value, timestamp, { partition }),
    watermark: (time) => job.advanceWatermark(input, time),
  };
}

/** The ways of running that must not change an answer. */
export const WAYS = [
  ["plainly", {}],
  ["restarting after every commit", { restartAfterEveryCommit: true, turnRecords: 1 }],
  ["with no cache, on three shards", { cacheBytes: 1, shards: 3, turnRecords: 2 }],
];
