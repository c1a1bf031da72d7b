import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { connect } from "../../src/client/index.js";
import { fileSink, fileSource, pipeline } from "../../src/index.js";
import { startMillrace } from "../support/command.js";
import { tempFolder } from "../support/temp-folder.js";
import { counterPipeline, counts, KEYS, ONE_OF_EACH, signalWorker, sortedLines, whileRunning } from "./jobs.js";

it("an embedded job posts its address while it runs, and one that finds the port taken leaves its output alone", async () => {
  const cwd = tempFolder({ "in.ndjson": ONE_OF_EACH, old: "kept\n" });
  const copyTo = (out: string) => {
    const app = pipeline("copy");
    app.read("in", fileSource(join(cwd, "in.ndjson"), { follow: true })).write("out", fileSink(join(cwd, out)));
    return app;
  };
  const stop = new AbortController();
  let listen = "";
  const running = copyTo("new").run({
    state: join(cwd, "state"),
    listen: "127.0.0.1:0",
    signal: stop.signal,
    onListening: (address) => {
      listen = address;
    },
  });
  await expect.poll(() => listen, { timeout: 30_000 }).toMatch(/^127\.0\.0\.1:[1-9]/);
  expect(sortedLines(cwd, "state/address")).toEqual([listen]);
  await expect(copyTo("old").run({ listen })).rejects.toThrow("the port is in use");
  expect(sortedLines(cwd, "old")).toEqual(["kept"]);
  stop.abort();
  expect((await running).status).toBe("stopped");
  expect(existsSync(join(cwd, "state/address"))).toBe(false);
});

it("workers answer for every key at one address, which outlives the worker that holds it", async () => {
  const cwd = tempFolder({ "p.ts": counterPipeline({ source: "{ follow: true }" }), "in.ndjson": ONE_OF_EACH });
  const token = "only-for-this-test";
  const run = startMillrace(`run p.ts --workers 2 --listen 127.0.0.1:0 --state state --token ${token}`, { cwd });
  await whileRunning(run, "results", () => sortedLines(cwd).length === counts(1).length);
  const address = readFileSync(join(cwd, "state/address"), "utf8").trim();
  expect(run.printed.stderr).toBe(`listening on ${address}\n`);
  await signalWorker(run, "main.0", "SIGKILL");
  const [client, stranger] = [connect(address, { security: { token } }), connect(address)];
  onTestFinished(() => {
    for (const each of [client, stranger]) each.close();
  });
  expect(await Promise.all(KEYS.map((key) => client.get(key)))).toEqual(KEYS.map(() => 1));
  await expect(stranger.get("k0")).rejects.toMatchObject({ status: "UNAUTHENTICATED" });
});
