// Made fixtures/format-1, with `npm run build && npx jiti test/stored/make.ts`. It is kept to show how, and as the start
// of the script for a later format. What it made is never made again: see docs/storage.md.
import { execFileSync } from "node:child_process";
import { cpSync, createWriteStream, existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { pipeline as pipe } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { createGzip, gzipSync } from "node:zlib";
import { connect, connectLogs } from "../../src/client/index.js";
import { IdSet } from "../../src/connectors/grpc-source/id-set/id-set.js";
import { ChannelReceiver } from "../../src/engine/channel-receiver.js";
import { SinkStage } from "../../src/engine/sink-stage.js";
import { Texts } from "../../src/formats/input/texts.js";
import { serve } from "../../src/index.js";
import { backupOfFolders } from "../../src/runtime/folder/backup-source.js";
import { startLogServer } from "../../src/runtime/log/log-server.js";
import { withShardsOf } from "../../src/runtime/moves/folder-shards.js";
import { encodeValue } from "../../src/state/codec/encoder.js";
import { startPostgres } from "../servers/postgres/server.js";
import { runAsWorker } from "./cluster-worker.js";
import {
  AGGREGATE,
  csvOf,
  EVENTS,
  ID_OPTIONS,
  operatorsJob,
  SEALED_IDS,
  START,
  serviceJob,
  talliesJob,
  tally,
} from "./jobs.js";

const TARGET = fileURLToPath(new URL("fixtures/format-1", import.meta.url));
const COMMAND = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));
/** A file source stores its files' paths, so the work is done under one that says nothing of the machine. */
const WORK = "/tmp/millrace-stored";
/** So small that cells go cold, and get rows of their own. */
const CACHE_BYTES = 60_000;
/** Time for a job to take in all that it is given. */
const SETTLE_MS = 4000;

/** As a kill would leave it, but for the files that hold no state. */
function keep(name: string): void {
  cpSync(name, `${TARGET}/${name}`, {
    recursive: true,
    filter: (path) => !/(LOCK|LOG|\.old|\.lock|address)$/.test(path),
  });
}

async function untilStopped(run: (signal: AbortSignal) => Promise<unknown>, meanwhile: () => Promise<void>) {
  const stop = new AbortController();
  await Promise.all([run(stop.signal), meanwhile().finally(() => stop.abort())]);
}

async function makeOperators(): Promise<void> {
  const [state, out] = ["operators/state", "operators/out.ndjson"];
  mkdirSync("operators");
  const run = (until: number, cacheBytes?: number, beforeStop = () => {}) =>
    untilStopped(
      (signal) => operatorsJob(out, until).run({ state, cacheBytes, signal }),
      () => sleep(SETTLE_MS).then(beforeStop),
    );
  await run(60, CACHE_BYTES);
  await withShardsOf(state, (shards) => shards.move({ kind: "scale", count: 2 }));
  await run(190, CACHE_BYTES);

  // The sink stands still from here on, and then the channels too, so that output waits in both kinds of outbox.
  const { flush } = SinkStage.prototype;
  const hasWaiting = Object.getOwnPropertyDescriptor(ChannelReceiver.prototype, "hasWaiting");
  SinkStage.prototype.flush = async () => {};
  await run(215);
  Object.defineProperty(ChannelReceiver.prototype, "hasWaiting", { get: () => false });
  await run(235, undefined, () => keep("operators"));
  await pipe(backupOfFolders([state]), createGzip(), createWriteStream(`${TARGET}/operators/backup.gz`));
  SinkStage.prototype.flush = flush;
  Object.defineProperty(ChannelReceiver.prototype, "hasWaiting", hasWaiting);
}

/** With no cache to speak of, so that every cell and page has a row of its own. */
async function makeTallies(): Promise<void> {
  mkdirSync("tallies");
  const service = await serve(tally);
  const app = talliesJob(service.address, "tallies/out.ndjson", 235);
  await untilStopped(
    (signal) => app.run({ state: "tallies/state", cacheBytes: 1, signal }),
    () => sleep(SETTLE_MS).then(() => keep("tallies")),
  );
  await service.close();
}

/** A job would have to take a million ids before it sealed any, so these are a set's cells alone. */
function makeIds(): void {
  const cells = new Map();
  const ids = new IdSet(cells, ID_OPTIONS);
  ids.addAll(Texts.of(SEALED_IDS), 0, START);
  // Past half of the horizon the table is sealed. Each batch moves that on a step.
  for (const later of "abcd") ids.addAll(Texts.of([later]), 0, START + 0.6 * ID_OPTIONS.horizonMs);
  writeFileSync(`${TARGET}/ids.bin`, encodeValue(cells));
}

/** Leaves the last of its records in a call that never returns. */
async function serveAwhile(run, beforeStop = () => {}): Promise<void> {
  const app = serviceJob((event) =>
    event.ts === EVENTS[29].ts ? new Promise(() => {}) : Promise.resolve(event.cents),
  );
  let onListening: (address: string) => void;
  const listening = new Promise<string>((resolve) => {
    onListening = resolve;
  });
  await untilStopped(
    (signal) => run(app, { signal, onListening }),
    async () => {
      const client = connect(await listening);
      await client.send(EVENTS.slice(0, 30).map((value, n) => ({ id: String(n), value })));
      client.close();
      await sleep(SETTLE_MS);
      beforeStop();
    },
  );
}

function makeService(): Promise<void> {
  return serveAwhile(
    (app, options) => app.run({ state: "service", ...options }),
    () => keep("service"),
  );
}

async function makeCluster(): Promise<void> {
  const postgres = await startPostgres();
  try {
    await serveAwhile((app, options) => runAsWorker(postgres.url(), app, options));
    // The row of a worker that has left holds only the name of its host.
    const flags = ["--inserts", "--no-owner", "--exclude-table-data=millrace_cluster.workers"];
    const dump = execFileSync("pg_dump", [...flags, postgres.url()], { encoding: "utf8" });
    // Comments, psql's own commands, and what not every server has.
    writeFileSync(`${TARGET}/cluster.sql.gz`, gzipSync(dump.replace(/^(--|\\|SET |.* SET COMPRESSION ).*\n/gm, "")));
  } finally {
    await postgres.remove();
  }
}

async function makeLogs(): Promise<void> {
  const server = await startLogServer({ state: "logs", listen: "127.0.0.1:0" });
  const logs = connectLogs(server.address);
  const append = (from, to) => {
    const records = EVENTS.slice(from, to).map((value) => ({ key: value.user, value, timestamp: value.ts }));
    return logs.append("events", records, { producer: "gateway", sequence: from + 1 });
  };
  await logs.create("events", { shards: 2, retention: "36500d" });
  await append(0, 20);
  await logs.split("events", 1);
  await append(20, 40);
  logs.close();
  await server.close();
  keep("logs");
}

function makeAggregate(): void {
  mkdirSync("aggregate");
  writeFileSync("aggregate/events.csv", csvOf(EVENTS.slice(0, 200)));
  execFileSync(process.execPath, [COMMAND, ...AGGREGATE, "--keep-open"], { cwd: "aggregate" });
  keep("aggregate");
}

if (existsSync(TARGET)) throw new Error(`${TARGET} is there, with ${readdirSync(TARGET)}. It is never made again`);
mkdirSync(WORK);
process.chdir(WORK);
// Wall time is early in 2020, so that it has passed the stored timers wherever the tests run.
const [now, shiftMs] = [Date.now, START + 86_400_000 - Date.now()];
Date.now = () => now() + shiftMs;
try {
  for (const make of [makeOperators, makeTallies, makeIds, makeService, makeCluster, makeLogs, makeAggregate])
    await make();
} finally {
  rmSync(WORK, { recursive: true });
}
