import { viewOf } from "../model/bytes.js";
import { decodeValue } from "../state/codec/decoder.js";
import { encodeValue } from "../state/codec/encoder.js";
import type { Block } from "./block.js";
import { lowestBit } from "./tree-ids.js";

export type Failure = readonly [tree: number, reason: string];

/** What an acker tells a root. */
export interface Verdicts {
  /** A block, then the mask of its trees that are done; and so on. */
  readonly done: number[];
  readonly failed: Failure[];
}

/** What a ledger tells an acker. `blocks` is read with `mergeBlocks`. */
export interface Update {
  readonly blocks: Uint8Array;
  readonly failed: readonly Failure[];
}

// Each block of an update, little-endian:
//
//   | id: float64 | known: int32 | begun: int32 | for each known tree, high: int32, low: int32 |
const HEADER_BYTES = 16;
const TREE_BYTES = 8;

export function encodeUpdate(blocks: readonly Block[], failed: readonly Failure[]): Uint8Array {
  const sizeBytes = blocks.reduce((sum, { known }) => sum + HEADER_BYTES + TREE_BYTES * countBits(known), 0);
  const view = new DataView(new ArrayBuffer(sizeBytes));
  let offset = 0;
  for (const { id, known, begun, halves } of blocks) {
    view.setFloat64(offset, id, true);
    view.setInt32(offset + 8, known, true);
    view.setInt32(offset + 12, begun, true);
    offset += HEADER_BYTES;
    for (let rest = known; rest !== 0; rest &= rest - 1, offset += TREE_BYTES) {
      const half = 2 * lowestBit(rest);
      view.setInt32(offset, halves[half]!, true);
      view.setInt32(offset + 4, halves[half + 1]!, true);
    }
  }
  return encodeValue({ blocks: new Uint8Array(view.buffer), failed } satisfies Update);
}

export function decodeUpdate(bytes: Uint8Array): Update {
  return decodeValue(bytes) as Update;
}

/** XORs each block of an update into the one that `into` gives, and then tells `merged` which trees that touched. */
export function mergeBlocks(
  { blocks }: Update,
  into: (id: number) => Block,
  merged: (block: Block, touched: number) => void,
): void {
  const view = viewOf(blocks);
  for (let offset = 0; offset < blocks.length; ) {
    const block = into(view.getFloat64(offset, true));
    const touched = view.getInt32(offset + 8, true);
    block.known |= touched;
    // XORed like the ids, so that an update that arrives twice is as one that was lost.
    block.begun ^= view.getInt32(offset + 12, true);
    offset += HEADER_BYTES;
    for (let rest = touched; rest !== 0; rest &= rest - 1, offset += TREE_BYTES) {
      const half = 2 * lowestBit(rest);
      block.halves[half]! ^= view.getInt32(offset, true);
      block.halves[half + 1]! ^= view.getInt32(offset + 4, true);
    }
    merged(block, touched);
  }
}

function countBits(mask: number): number {
  let count = 0;
  for (let rest = mask; rest !== 0; rest &= rest - 1) count++;
  return count;
}
