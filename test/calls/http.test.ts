import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { jsonLinesOf, LIBRARY_URL, startMillrace } from "../support/command.js";
import { tempFolder } from "../support/temp-folder.js";

const CONCURRENCY = 8;

const PIPELINE = `
import { count, fileSink, fileSource, pipeline, sum, tumbling } from "${LIBRARY_URL}";
const app = pipeline("charges");
const charge = async (order, { idempotencyKey, signal }) => {
  const headers = { "idempotency-key": idempotencyKey };
  const response = await fetch(process.env.SERVICE + order.id, { method: "POST", headers, signal });
  const body = await response.json();
  if (!response.ok) throw Object.assign(new Error("status " + response.status), { status: response.status });
  return body;
};
const receipts = app
  .read("in", fileSource("in.ndjson", { time: "at", maxDelay: 0 }))
  .keyBy(({ id }) => id % 7)
  .mapAsync("charge", charge, {
    concurrency: ${CONCURRENCY},
    timeout: process.env.TIMEOUT,
    retries: Infinity,
    retryDelay: "2ms",
    retryIf: (error) => error.status !== 402,
  });
receipts.write("receipts", fileSink("receipts.ndjson"));
receipts.deadLetters.map(({ value, error }) => ({ id: value.id, error })).write("refused", fileSink("refused.ndjson"));
receipts
  .keyBy(() => "all")
  .window(tumbling("100s"))
  .aggregate("totals", { n: count(), ids: sum(({ id }) => id) })
  .write("out", fileSink("totals.ndjson"));
export default app;`;

const range = (length) => Array.from({ length }, (_, id) => id);
const byId = (a, b) => a.id - b.id;

/** A job over `records` orders, a second apart, and the server on loopback that it calls. */
async function charging(records, onRequest, flags, timeout) {
  const orders = range(records).map((id) => `${JSON.stringify({ id, at: new Date(id * 1000) })}\n`);
  const cwd = tempFolder({ "job.mjs": PIPELINE, "in.ndjson": orders.join("") });
  const server = createServer((request, response) => {
    const reply = (status, body = {}) => response.writeHead(status).end(JSON.stringify(body));
    onRequest({ id: Number(request.url.slice(1)), key: request.headers["idempotency-key"], reply, response });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  const env = { SERVICE: `http://127.0.0.1:${server.address().port}/`, TIMEOUT: timeout };
  return {
    run: () => startMillrace(`run job.mjs --state state ${flags}`, { cwd, env }),
    read: (name) => jsonLinesOf(readFileSync(join(cwd, `${name}.ndjson`), "utf8")),
  };
}

test.for(["", "--workers 2"])(
  "a server that fails, hangs and drops connections charges each order once, through kill -9 %s",
  { timeout: 110_000 },
  async (flags) => {
    const records = 400;
    const isRefused = (id) => id % 50 === 13;
    const charges = new Map();
    const killAt = [90, 250];
    let job: ReturnType<typeof startMillrace>;
    const onRequest = ({ id, key, reply, response }) => {
      if (isRefused(id)) return reply(402);
      const isFirst = !charges.has(key);
      if (isFirst) charges.set(key, { id, receipt: charges.size });
      if (isFirst && charges.size === killAt[0]) return killAt.shift() && job.child.kill("SIGKILL");
      if (isFirst && id % 10 === 1) return reply(503);
      if (isFirst && id % 20 === 2) return response.destroy();
      if (!isFirst || id % 100 !== 4) reply(200, charges.get(key));
    };
    const { run, read } = await charging(records, onRequest, flags, "500ms");
    for (const signal of ["SIGKILL", "SIGKILL", null]) {
      job = run();
      const outcome = await job.outcome;
      expect(outcome, outcome.stderr).toMatchObject({ signal, status: signal ? null : 0 });
    }

    const paid = range(records).filter((id) => !isRefused(id));
    const charged = [...charges.values()].sort(byId);
    expect(charged.map(({ id }) => id)).toEqual(paid);
    expect(read("receipts").sort(byId)).toEqual(charged);
    expect(read("refused").sort(byId)).toEqual(
      range(records)
        .filter(isRefused)
        .map((id) => ({ id, error: "status 402" })),
    );
    const windows = range(records / 100).map((index) => paid.filter((id) => Math.floor(id / 100) === index));
    expect(read("totals")).toMatchObject(windows.map((ids) => ({ n: ids.length, ids: ids.reduce((a, b) => a + b) })));
  },
);

test("SIGTERM stops a job whose calls hang, and the next run makes them again with the same keys", async () => {
  const requests = [];
  let hangs = true;
  const onRequest = ({ id, key, reply }) => {
    requests.push({ id, key });
    if (!hangs || id < 5) reply(200, { id });
  };
  const { run, read } = await charging(30, onRequest, "", "1h");
  const job = run();
  await expect.poll(() => requests.length, { timeout: 40_000 }).toBe(5 + CONCURRENCY);
  job.child.kill("SIGTERM");
  expect((await job.outcome).signal).toBeNull();
  expect([read("receipts").sort(byId), read("refused")]).toEqual([range(5).map((id) => ({ id })), []]);

  const cutShort = requests.splice(0).sort(byId).slice(5);
  hangs = false;
  expect((await run().outcome).status).toBe(0);
  expect(requests.sort(byId).map(({ id }) => id)).toEqual(range(30).slice(5));
  expect(requests.slice(0, CONCURRENCY)).toEqual(cutShort);
  expect(read("receipts").sort(byId)).toEqual(range(30).map((id) => ({ id })));
});
