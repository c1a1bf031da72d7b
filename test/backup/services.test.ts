import { rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { status } from "@grpc/grpc-js";
import { expect, onTestFinished, test } from "vitest";
import { openBackup } from "../../src/backup/read-backup.js";
import { connect } from "../../src/client/index.js";
import { fetchBackup } from "../../src/rpc/backup/client.js";
import { RemoteParticipant } from "../../src/rpc/backup/remote-participant.js";
import { isRinging, readAnswer, ring } from "../../src/runtime/folder/doorbell.js";
import { restoreFolder } from "../../src/runtime/folder/restore.js";
import { numbers, relay, serve, take } from "../services/served.js";
import { inChunks, joined } from "./memory.js";

const records = (values) => values.map((value) => ({ id: `id${value}`, value }));

/** A relay that has passed on 0 to 9, and is then restored to when it had passed on 0 to 5. */
async function restoredRelay(send = (job, values) => job.client.send(records(values))) {
  const job = await serve(relay());
  await send(job, numbers(6));
  const bytes = await joined(fetchBackup(job.address, {}));
  await send(job, numbers(4, 6));
  const before = await job.results(10);
  await job.stop();
  rmSync(job.state, { recursive: true });
  await restoreFolder(await openBackup("b", inChunks(bytes)), { state: job.state, outputs: "keep" });
  await job.start();
  const fresh = connect(() => job.address);
  onTestFinished(() => fresh.close());
  return { job, before, fresh };
}

test("a subscriber that is past the backup is told where to go back to, however far the job has come since", async () => {
  const { job, before, fresh } = await restoredRelay();
  await fresh.send(records(numbers(20, 100)));
  await job.restart();
  const lacks = `lacks the last 3 results before ${before[8].cursor}.* subscribe from ${before[5].cursor}$`;
  await expect(job.results(1, before[8].cursor)).rejects.toMatchObject({
    status: "OUT_OF_RANGE",
    message: expect.stringMatching(lacks),
  });
  const valuesAfter = async ({ cursor }) => (await job.results(2, cursor)).map(({ value }) => value);
  expect(await valuesAfter(before[5])).toEqual([100, 101]);
  expect(await valuesAfter(before[4])).toEqual([5, 100]);
});

test("a producer of ids from before the restore is refused, and what it sends again counts once", async () => {
  const { job, fresh } = await restoredRelay();
  const refusal = { status: "FAILED_PRECONDITION", message: expect.stringMatching(/restore 1, from backup \w+ of 2/) };
  await expect(job.client.send(records([10]))).rejects.toMatchObject(refusal);
  const sender = job.client.sender();
  sender.add({ value: 10 });
  await expect(sender.close()).rejects.toMatchObject(refusal);
  expect(await fresh.send(records(numbers(11)))).toEqual({ accepted: 5, duplicates: 6 });
  expect((await take(fresh.subscribe(), 11)).map(({ value }) => value)).toEqual(numbers(11));
});

test("a sender learns the generation too, and a numbered producer is told its next number", async () => {
  const { job, fresh } = await restoredRelay((job, values) => {
    const sender = job.client.sender({ producer: "p", sequence: values[0] + 1 });
    for (const value of values) sender.add({ value });
    return sender.close();
  });
  const next = [[{ value: 10 }], { producer: "p", sequence: 11 }];
  await expect(job.client.send(...next)).rejects.toThrow("records that it acknowledged may be lost");
  await expect(fresh.send(...next)).rejects.toThrow("sent sequence 11, but its next is 7");
});

test("a process that is held goes on by itself if it is never released", async () => {
  const job = await serve(relay());
  await job.client.send(records([0]));
  const peer = new RemoteParticipant(job.connections, job.address, "main.0");
  await peer.hold();
  expect(await job.client.send(records([1]))).toEqual({ accepted: 1, duplicates: 0 });
  await expect(peer.hold()).rejects.toThrow("in that order");
});

test("the door that a state folder opens needs the token from that folder", async () => {
  const job = await serve(relay());
  await job.client.send(records([0]));
  await ring(job.state);
  await expect.poll(() => isRinging(job.state), { timeout: 20_000 }).toBe(false);
  const { address, token } = await readAnswer(job.state);
  await expect(joined(fetchBackup(address, {}))).rejects.toMatchObject({ cause: { code: status.UNAUTHENTICATED } });
  expect((await openBackup("b", inChunks(await joined(fetchBackup(address, { token }))))).folders).toHaveLength(1);
  expect(statSync(join(job.state, "door.answer")).mode & 0o077).toBe(0);
});

test("a job with no state folder says that it has nothing to back up", async () => {
  const stopping = new AbortController();
  let ended: Promise<unknown>;
  const address = await new Promise((onListening) => {
    ended = relay().run({ signal: stopping.signal, onListening });
  });
  await expect(joined(fetchBackup(address, {}))).rejects.toThrow("keeps no state to back up; run it with --state");
  stopping.abort();
  await ended;
});
