import { NO_SLOT } from "./row-keys.js";
import type { Store } from "./store.js";

const PAGE_ROWS = 512;
const SLOT_BYTES = 2;
const SLASH = 0x2f;
const END_OF_CELLS = inSlot(NO_SLOT + 1, Buffer.alloc(0));

/**
 * The keys of a stage's rows from a slot on, a page at a time: of one of its tables, such as `"keys"`, or of all.
 * Cells that are only in the journal have no row yet. Rows that have been yielded may be changed meanwhile.
 */
export async function* rowsOfStage(
  store: Store,
  stage: string,
  table?: string,
  firstSlot = 0,
): AsyncGenerator<Buffer[]> {
  const prefix = Buffer.from(table === undefined ? `${stage}/` : `${stage}/${table}\0`);
  const tableStart = SLOT_BYTES + Buffer.byteLength(stage) + 1;
  // The tables of a stage called "a/b" also start with "a/".
  const isOwn = (row: Buffer): boolean =>
    prefix.equals(row.subarray(SLOT_BYTES, SLOT_BYTES + prefix.length)) &&
    !row.subarray(tableStart, row.indexOf(0, tableStart)).includes(SLASH);
  for (let from = inSlot(firstSlot, prefix); from.compare(END_OF_CELLS) < 0; ) {
    const rows = (await store.keys(from, END_OF_CELLS, PAGE_ROWS)).map((row) => Buffer.from(row));
    const own = rows.filter(isOwn);
    if (own.length > 0) yield own;
    if (rows.length < PAGE_ROWS) return;
    from = nextCandidate(rows.at(-1)!, prefix);
  }
}

/** The same row of a stage that is called `to` in place of `from`. */
export function renamedRow(row: Buffer, from: string, to: string): Buffer {
  const rest = row.subarray(SLOT_BYTES + Buffer.byteLength(from));
  return Buffer.concat([row.subarray(0, SLOT_BYTES), Buffer.from(to), rest]);
}

/** The least key after `row` that could have the prefix, so that other stages' rows are leapt over. */
function nextCandidate(row: Buffer, prefix: Buffer): Buffer {
  const slot = row.readUInt16BE();
  const side = row.subarray(SLOT_BYTES, SLOT_BYTES + prefix.length).compare(prefix);
  if (side === 0) return Buffer.concat([row, Buffer.alloc(1)]);
  return inSlot(side < 0 ? slot : slot + 1, prefix);
}

function inSlot(slot: number, prefix: Buffer): Buffer {
  return Buffer.concat([Buffer.from([slot >> 8, slot & 0xff]), prefix]);
}
