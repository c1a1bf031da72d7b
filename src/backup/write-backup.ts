import { randomBytes } from "node:crypto";
import { mergeParts, type PackedFolder } from "./cut.js";
import { encodeFrames, type Frame } from "./frames.js";
import { rowCountOf } from "./page.js";
import type { Participant } from "./participant.js";

export interface BackupHeader {
  readonly id: string;
  readonly takenMs: number;
  readonly folders: PackedFolder[];
}

/** `takenMs` is from before the cut, so that whatever was acknowledged by then is in it. */
export function headerOf(folders: PackedFolder[], takenMs: number): BackupHeader {
  return { id: randomBytes(6).toString("hex"), takenMs, folders };
}

/**
 * No shard commits again until all have their snapshots, so the snapshots are what a crash of the whole job would
 * have left at that instant. A hold may lapse first, so the caller must still check the cut with `faultOfCut`.
 */
export async function takeCut(participants: readonly Participant[]): Promise<PackedFolder[]> {
  const parts = await Promise.all(participants.map((participant) => participant.hold()));
  await Promise.all(participants.map((participant) => participant.release()));
  return mergeParts(parts);
}

/** The backup of a cut that the participants have taken. Rows are read only as the bytes are asked for. */
export function backupBytes(header: BackupHeader, participants: readonly Participant[]): AsyncGenerator<Uint8Array> {
  return encodeFrames(framesOf(header, participants));
}

async function* framesOf(header: BackupHeader, participants: readonly Participant[]): AsyncGenerator<Frame> {
  yield { header };
  const rows: Record<string, number> = {};
  for (const participant of participants) {
    for (let page = await participant.read(); page; page = await participant.read()) {
      rows[page.shard] = (rows[page.shard] ?? 0) + rowCountOf(page);
      yield { page };
    }
  }
  yield { end: { rows } };
}
