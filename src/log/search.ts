import type { Store } from "../state/store.js";
import type { LogView } from "./rows.js";
import { type Block, readBlock } from "./rows.js";

/**
 * The two neighbouring blocks between which `isPast` turns true, for good. It is false of `from` and true of the tip.
 * Readers mostly want the next block or one of the last, so those cost a read or two, and any other a logarithm.
 */
export function searchBlocks(
  store: Store,
  { number: log, head }: LogView,
  from: Block,
  isPast: (block: Block) => boolean,
): { readonly before: Block; readonly past: Block } {
  let before = from;
  let past = head.tip;
  for (let stride = 0; before.number + 1 < past.number; stride = 2 * stride || 1) {
    const middle = Math.floor((before.number + past.number) / 2);
    const block = readBlock(store, log, stride === 0 ? before.number + 1 : Math.max(middle, past.number - stride));
    if (isPast(block)) past = block;
    else before = block;
  }
  return { before, past };
}
