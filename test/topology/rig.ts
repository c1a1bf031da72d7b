import { testJob, testSink, testSource } from "millrace/testing";
import { topology } from "millrace/topology";

export const upTo = (count) => Array.from({ length: count }, (_, index) => index);
export const sorted = (numbers) => numbers.toSorted((a, b) => a - b);

/** A topology on the test driver, with one scripted spout. `build` gives the streams to collect, by name. */
export async function scripted(build, { shards = 1, ...options } = {}) {
  const app = topology("test", options);
  const source = testSource();
  const sinks = {};
  for (const [name, stream] of Object.entries(build(app.spout("spout", source), app))) {
    sinks[name] = testSink();
    stream.write(`${name}-sink`, sinks[name]);
  }
  const job = await testJob(app, { shards, now: 0 });
  const send = (...values) =>
    job.sendAll(
      source,
      values.map((value) => ({ value, timestamp: 0 })),
    );
  return { job, send, take: (name) => sinks[name].take() };
}

/** A spout that emits `values`, with their indexes as ids, and notes what it is told. */
export function listSpout(values, heard = []) {
  return (task) => {
    let next = task.resumeAfter === undefined ? task.index : task.resumeAfter + task.count;
    return {
      next() {
        if (next < values.length) task.emit(values[next], next);
        else task.end();
        next += task.count;
      },
      ack: (id) => heard.push(["ack", id]),
      fail: (id, failure) => heard.push(["fail", id, failure]),
    };
  };
}
