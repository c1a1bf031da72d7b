import { once } from "node:events";
import { connect, createServer } from "node:net";
import { status } from "@grpc/grpc-js";
import { fileSource, pipeline, remote, serve } from "millrace";
import { testSink } from "millrace/testing";
import { expect, onTestFinished, test } from "vitest";
import { ComputationClient } from "../../src/rpc/computation/client.js";
import { PROCESS } from "../../src/rpc/computation/messages.js";
import { startServer } from "../../src/rpc/server.js";
import { tempFolder } from "../support/temp-folder.js";
import { total } from "./served.js";

/** The outcome of one call to a service that answers with a status, or with raw bytes. */
async function outcomeOf(error, bytes, inputCount = 2) {
  const definition = { Process: { ...PROCESS, responseSerialize: (raw) => raw } };
  const implementation = { Process: (_, answer) => answer(error, bytes) };
  const server = await startServer({ listen: "127.0.0.1:0", services: [{ definition, implementation }] });
  const client = new ComputationClient(server.address, undefined);
  onTestFinished(() => server.close());
  onTestFinished(() => client.close());
  const inputs = Array(inputCount).fill({ valueJson: "1", timestamp: 0, due: 0 });
  return client.call({ stage: "s", keys: [{ key: "k", inputs }] }, new AbortController().signal);
}

test.each([
  ["UNAVAILABLE", "retry"],
  ["INTERNAL", "retry"],
  ["RESOURCE_EXHAUSTED", "retry with less"],
  ["DEADLINE_EXCEEDED", "retry with less"],
  ["UNKNOWN", "stop"],
  ["UNIMPLEMENTED", "stop"],
])("%s means %s", async (name, remedy) => {
  expect(await outcomeOf({ code: status[name], details: "why" })).toEqual({ remedy, reason: `${name}: why` });
});

test("a message that is too large is halved, until it is one input", async () => {
  const tooLarge = { code: status.RESOURCE_EXHAUSTED, details: "Received message larger than max (9 vs. 8)" };
  expect((await outcomeOf(tooLarge, undefined, 2)).remedy).toBe("retry with less");
  expect((await outcomeOf(tooLarge, undefined, 1)).remedy).toBe("stop");
});

test("bytes that are no reply stop the job", async () => {
  const outcome = await outcomeOf(null, Buffer.from([0x0a, 0x7f]));
  expect(outcome).toEqual({ remedy: "stop", reason: expect.stringContaining("not a ProcessResponse") });
});

test("a connection that has gone silent is given up at the deadline", async () => {
  const server = await serve(total);
  let connections = 0;
  const proxy = createServer((socket) => {
    socket.on("error", () => {});
    if (connections++ === 0) return;
    const upstream = connect(Number(server.address.split(":")[1]), "127.0.0.1").on("error", () => {});
    socket.pipe(upstream).pipe(socket);
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => Promise.all([server.close(), proxy.close()]));

  const app = pipeline("silent");
  const out = testSink();
  const warnings = [];
  app
    .read("in", fileSource(tempFolder({ "in.ndjson": '{"n":1}\n{"n":2}\n' })))
    .process("total", remote(`127.0.0.1:${proxy.address().port}`, { timeout: "1s" }))
    .write("out", out);
  await app.run({ onWarning: (message) => warnings.push(message) });
  expect(out.values.map(([, sum]) => sum)).toEqual([1, 3]);
  expect(warnings[0]).toContain("no reply within 1000 ms");
});
