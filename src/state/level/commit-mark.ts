import { randomBytes } from "node:crypto";

/**
 * The first row of every commit: which store it belongs to, and how many commits that has had.
 *
 *   commit (6, little-endian) | the store's id (6)
 */
export interface CommitMark {
  readonly commit: number;
  /** Random, and shared only with the store's clones. */
  readonly storeId: number;
}

/** Keys that start with 0xFF are the store's own. This is the last of all keys. */
export const MARK_KEY = Buffer.from([0xff, 0x01]);
const FIELD_BYTES = 6;
export const MARK_BYTES = 2 * FIELD_BYTES;

export function markOfNewStore(): CommitMark {
  return { commit: 0, storeId: randomBytes(FIELD_BYTES).readUIntLE(0, FIELD_BYTES) };
}

export function encodeMark({ commit, storeId }: CommitMark): Buffer {
  const bytes = Buffer.allocUnsafe(MARK_BYTES);
  bytes.writeUIntLE(storeId, bytes.writeUIntLE(commit, 0, FIELD_BYTES), FIELD_BYTES);
  return bytes;
}

/** Undefined for anything but a mark. */
export function decodeMark(bytes: Buffer | undefined): CommitMark | undefined {
  if (bytes?.length !== MARK_BYTES) return undefined;
  return { commit: bytes.readUIntLE(0, FIELD_BYTES), storeId: bytes.readUIntLE(FIELD_BYTES, FIELD_BYTES) };
}
