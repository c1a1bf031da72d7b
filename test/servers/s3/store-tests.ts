import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { expect, onTestFinished, test, vi } from "vitest";
import { readBackupFile, saveBackup } from "../../../src/cli/backup-file.js";
import { archiveLog } from "../../../src/connectors/archive/archiver.js";
import { openObjectStore } from "../../../src/connectors/archive/open-store.js";
import { archiveSource, count, fileSink, fileSource, pipeline } from "../../../src/index.js";
import { logRig, numbered } from "../../log-readers/rig.js";
import { millrace } from "../../support/command.js";
import { tempFolder } from "../../support/temp-folder.js";
import { SECRET_KEY } from "../support/aws-access.js";
import { s3 } from "./emulator.js";
import { s3Error } from "./server.js";

async function open(location, options = {}) {
  const store = await openObjectStore(location, { ...s3.connection, warn() {}, ...options });
  onTestFinished(() => store.close());
  return store;
}

async function* chunksOf(bytes, failure = undefined) {
  for (let at = 0; at < bytes.length; at += 1_000_003) yield bytes.subarray(at, at + 1_000_003);
  if (failure) throw failure;
}

test.each(["disk", "S3"])("a store on %s puts, reads, lists and deletes", async (kind) => {
  const store = await open(kind === "disk" ? tempFolder() : `s3://${await s3.createBucket()}/in`);
  const odd = "a b+c%2Fé&<.txt";
  await store.put(`x/${odd}`, Buffer.from("one"));
  await store.put("x/deep/er", chunksOf(Buffer.from("two")));
  await store.put("x/empty", chunksOf(Buffer.alloc(0)));
  await expect(store.put(`x/${odd}`, chunksOf(Buffer.from("no"), new Error("broken")))).rejects.toThrow("broken");
  expect(await store.list("x")).toEqual([odd, "deep", "empty"]);
  expect(String(await store.get(`x/${odd}`))).toBe("one");
  expect(String(await buffer(await store.read("x/deep/er")))).toBe("two");
  expect(await buffer(await store.read("x/empty"))).toHaveLength(0);
  await store.delete(`x/${odd}`);
  await store.delete(`x/${odd}`);
  expect([await store.get(`x/${odd}`), await store.read(`x/${odd}`), await store.list("y")]).toEqual([
    undefined,
    undefined,
    [],
  ]);
});

test("a large object goes up and down in parts, through throttling and lost replies", async () => {
  const bucket = await s3.createBucket();
  const store = await open(`s3://${bucket}`);
  const bytes = randomBytes((8 << 20) + 5);
  const tries = new Map();
  s3.front.meddle = async (call, ask) => {
    const request = `${call.method} ${call.path} ${call.headers.range}`;
    const count = tries.set(request, (tries.get(request) ?? 0) + 1).get(request);
    const completes = call.method === "POST" && call.path.includes("uploadId");
    if (completes) return count === 1 ? ask(call).then(() => "hang up") : s3Error(404, "NoSuchUpload");
    return count === 1 ? s3Error(503, "SlowDown") : undefined;
  };
  await store.put("big", chunksOf(bytes));
  expect((await buffer(await store.read("big"))).equals(bytes)).toBe(true);
  expect([...tries.keys()].filter((request) => request.includes("partNumber"))).toHaveLength(2);

  s3.front.meddle = undefined;
  await expect(store.put("big", chunksOf(bytes, new Error("broken")))).rejects.toThrow("broken");
  expect((await s3.client.listMultipartUploads({ Bucket: bucket })).Uploads).toBeUndefined();
  const stale = await store.read("big");
  await s3.put(bucket, "big", "other");
  await expect(buffer(stale)).rejects.toThrow(`s3://${bucket}/big was replaced or deleted while it was being read`);
});

test("a refusal is told at once and without secrets, and an outage once patience has run out", async () => {
  await expect((await open("s3://absent")).get("a")).rejects.toThrow(
    /^cannot read s3:\/\/absent\/a: NoSuchBucket.*check the name/,
  );
  const store = await open(`s3://${await s3.createBucket()}`, { patienceMs: 30 });
  s3.front.meddle = () => s3Error(403, "AccessDenied", `not with ${SECRET_KEY}`);
  const refusal = await store.put("a", Buffer.of(1)).catch((error) => error);
  expect(refusal).toMatchObject({ code: "FIX_OUTPUT", message: expect.stringContaining("not with ***; allow this") });
  expect(refusal.cause).toBeUndefined();
  await s3.front.cut();
  await expect(store.list("")).rejects.toThrow(/^cannot reach s3:.*ECONNREFUSED/);
  await expect(open("gs://bucket")).rejects.toThrow("gs://bucket is neither a path nor an s3:// URL");
});

test("a put that is delayed cannot replace what a later claimant has put", async () => {
  const url = `s3://${await s3.createBucket()}/`;
  const [earlier, later] = [await open(url), await open(url)];
  await earlier.claim();
  s3.front.meddle = async ({ body }) => {
    if (String(body) !== "earlier") return;
    await later.claim();
    await later.put("a", Buffer.from("later"));
  };
  await expect(earlier.put("a", Buffer.from("earlier"))).rejects.toMatchObject({ code: "STOP_OTHER_RUN" });
  expect(String(await later.get("a"))).toBe("later");
});

test("a log is archived to S3, and read back from there", async () => {
  const { logs, address, copying, lines } = await logRig();
  const url = `s3://${await s3.createBucket()}/clicks`;
  await logs.create("a", { shards: 2 });
  await logs.append("a", numbered(0, 50));
  const usual = { rollBytes: 1 << 20, rollMs: 60_000, follow: false, signal: new AbortController().signal, warn() {} };
  expect(await archiveLog({ address, log: "a" }, await open(url), usual)).toBe(50);
  await logs.append("a", numbered(50, 80));
  const { stderr } = await millrace(`log archive a ${url} --address ${address()}`, { env: s3.env });
  expect(stderr).toContain(`Archived 30 records in ${url}.`);
  await copying(archiveSource(url, s3.connection), "back").run();
  expect(
    lines("back")
      .map(({ value }) => value)
      .sort((a, b) => a - b),
  ).toEqual(numbered(0, 80).map(({ value }) => value));
});

test("a backup goes to S3 and is restored from there, and replaces nothing else", async () => {
  const bucket = await s3.createBucket();
  const cwd = tempFolder({ "a.csv": "k\nx\nx\n", "b.csv": "k\nx\n" });
  const path = (name) => join(cwd, name);
  const total = (files, state) => {
    const app = pipeline("totals");
    app
      .read("in", fileSource(files.map(path), { keepOpen: true }))
      .keyBy(({ k }) => k)
      .aggregate("totals", { count: count() })
      .write("out", fileSink(path("out.ndjson")));
    return app.run({ state: path(state) });
  };
  await total(["a.csv"], "state");
  for (const command of [`backup s3://${bucket}/b/1 --state state`, `restore s3://${bucket}/b/1 --state restored`]) {
    expect(await millrace(command, { cwd, env: s3.env })).toMatchObject({ status: 0 });
  }
  await total(["a.csv", "b.csv"], "restored");
  expect(readFileSync(path("out.ndjson"), "utf8")).toBe('{"key":"x","count":2}\n{"key":"x","count":3}\n');

  for (const [name, value] of Object.entries(s3.env)) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
  const copyTo = (key) => saveBackup(`s3://${bucket}/${key}`, readBackupFile(`s3://${bucket}/b/1`));
  await s3.put(bucket, "input", "precious");
  await expect(copyTo("input")).rejects.toThrow("exists, and is not a backup");
  const cutShort = (await s3.get(bucket, "b/1")).subarray(0, -1);
  await expect(saveBackup(`s3://${bucket}/b/2`, chunksOf(cutShort))).rejects.toThrow();
  s3.front.meddle = ({ method }) => (method === "PUT" ? s3Error(403, "AccessDenied") : undefined);
  await expect(copyTo("b/3")).rejects.toThrow("AccessDenied");
  expect(await s3.keys(bucket)).toEqual(["b/1", "input"]);
});
