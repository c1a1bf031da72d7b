import { status } from "@grpc/grpc-js";
import { onTestFinished } from "vitest";
import { connect } from "../../src/client/index.js";
import { grpcSink } from "../../src/connectors/grpc-sink/index.js";
import { grpcSource } from "../../src/connectors/grpc-source/index.js";
import { millrace } from "../../src/generated/rpc.js";
import { pipeline } from "../../src/index.js";
import { Connections } from "../../src/rpc/connections.js";
import { SEND, SEND_STREAM } from "../../src/rpc/ingest/protocol.js";
import { tempFolder } from "../support/temp-folder.js";

/** A pipeline that offers what it is sent, or what `shape` makes of that. */
export function relay(sourceOptions, sinkOptions, shape = (stream) => stream) {
  const app = pipeline("relay");
  shape(app.read("in", grpcSource(sourceOptions))).write("out", grpcSink(sinkOptions));
  return app;
}

export const encoded = (request) => millrace.v1.SendRequest.encode(request).finish();

/** Runs a job on LevelDB behind a real server, until the test ends. */
export async function serve(app, options = {}) {
  const state = tempFolder();
  const connections = new Connections(options.security);
  let stopping: AbortController;
  const job = {
    state,
    connections,
    client: connect(() => job.address, { retryFor: "20s", security: options.security }),
    async start() {
      stopping = new AbortController();
      job.address = await new Promise((onListening, reject) => {
        job.ended = app.run({ ...options, state, signal: stopping.signal, onListening });
        job.ended.catch(reject);
      });
    },
    async stop() {
      stopping.abort();
      await job.ended.catch(() => {});
    },
    async restart() {
      await job.stop();
      await job.start();
    },
    /** One call with no retries. A refusal is given as text. */
    send: (request) =>
      connections.call(job.address, SEND, request instanceof Uint8Array ? request : encoded(request), 20_000).then(
        ({ accepted, duplicates, nextSequence }) => ({ accepted, duplicates, nextSequence: Number(nextSequence) }),
        (error) => `${status[error.code]}: ${error.details}`,
      ),
    stream: () => openStream(connections, job.address),
    results: (count, from) => take(job.client.subscribe({ from }), count),
    values: async (count) => (await job.results(count)).map(({ value }) => value),
  };
  onTestFinished(async () => {
    job.client.close();
    connections.close();
    await job.stop();
  });
  await job.start();
  return job;
}

function openStream(connections, address) {
  const { path, requestSerialize, responseDeserialize } = SEND_STREAM;
  const client = connections.client(address);
  const call = client.makeBidiStreamRequest(path, requestSerialize, responseDeserialize, connections.metadata());
  return call.on("error", () => {});
}

export async function take(iterable, count) {
  const items = [];
  for await (const item of iterable) if (items.push(item) === count) break;
  return items;
}

export const numbers = (count, first = 0) => Array.from({ length: count }, (_, index) => first + index);
