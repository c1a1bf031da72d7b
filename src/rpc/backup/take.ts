import { setTimeout as sleep } from "node:timers/promises";
import { status } from "@grpc/grpc-js";
import { faultOfCut } from "../../backup/consistency.js";
import { unpackFolder } from "../../backup/cut.js";
import { LocalParticipant, type Participant } from "../../backup/participant.js";
import { type BackupHeader, backupBytes, headerOf, takeCut } from "../../backup/write-backup.js";
import { shardsOf } from "../../engine/layout.js";
import type { Connections } from "../connections.js";
import { RpcError } from "../method.js";
import type { ServedJob } from "../served-job.js";
import type { TakeCall } from "./protocol.js";
import { RemoteParticipant } from "./remote-participant.js";

/** Long enough for a worker to be restarted. */
const PATIENCE_MS = 5000;
/** Between two attempts at a cut, so that a job is not held over and over. */
const REST_MS = 500;
const MESSAGE_BYTES = 2 << 20;

/** Takes a cut of the whole job, and streams its backup at the caller's pace. */
export async function take(call: TakeCall, job: ServedJob, connections: Connections): Promise<void> {
  let deadlineMs = performance.now() + PATIENCE_MS;
  while (!call.destroyed) {
    if (job.localShards.isMoving?.()) {
      await sleep(REST_MS);
      deadlineMs = performance.now() + PATIENCE_MS;
      continue;
    }
    const participants: Participant[] = [new LocalParticipant(job.localShards)];
    let header: BackupHeader | undefined;
    try {
      await gatherPeers(participants, job, connections);
      header = await consistentCut(participants);
      for await (const bytes of backupBytes(header, participants)) await send(call, bytes);
      return;
    } catch (error) {
      const mayPass =
        job.localShards.isMoving?.() || (error instanceof RpcError && error.status === status.UNAVAILABLE);
      if (!mayPass || header !== undefined || performance.now() > deadlineMs) throw error;
    } finally {
      await Promise.all(participants.map((participant) => participant.close()));
    }
    await sleep(REST_MS);
  }
}

/** Resolves once every other process has answered, so that none is held while another is still being reached. */
async function gatherPeers(participants: Participant[], job: ServedJob, connections: Connections): Promise<void> {
  const { layout, directory } = job;
  const shardAt = new Map<string, string>();
  for (const shard of shardsOf(layout).filter((name) => !directory.isLocal(name))) {
    const address = directory.addressOf(shard);
    if (address === undefined) throw new RpcError(status.UNAVAILABLE, `shard ${shard} is down`);
    shardAt.set(address, shard);
  }
  const peers = Array.from(shardAt, ([address, shard]) => new RemoteParticipant(connections, address, shard));
  participants.push(...peers);
  await Promise.all(peers.map((peer) => peer.greet()));
}

async function consistentCut(participants: readonly Participant[]): Promise<BackupHeader> {
  const takenMs = Date.now();
  const folders = await takeCut(participants);
  const fault = faultOfCut(folders.map(unpackFolder));
  if (fault !== undefined) throw new RpcError(status.UNAVAILABLE, `no consistent cut could be taken: ${fault}`);
  return headerOf(folders, takenMs);
}

async function send(call: TakeCall, bytes: Uint8Array): Promise<void> {
  for (let start = 0; start < bytes.length; start += MESSAGE_BYTES) {
    if (!call.writable) throw new RpcError(status.CANCELLED, "the caller has gone");
    await new Promise<void>((resolve) => {
      const done = (): void => {
        call.off("close", done);
        resolve();
      };
      call.on("close", done);
      call.write({ data: bytes.subarray(start, start + MESSAGE_BYTES) }, done);
    });
  }
}
