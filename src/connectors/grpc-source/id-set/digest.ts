/** A digest is this many consecutive elements of an `Int32Array`. Its last is never zero. */
export const WORDS = 4;

const ROUNDS = 8;
const BLOCK_BYTES = 16;

/**
 * Writes the 128-bit digest of the id at `[start, end)` to `out[at]`. It is part of the stored format.
 *
 * This is a CBC-MAC over the permutation of Chaskey (Mouha and others, 2014): the state starts as the key, and takes
 * in the id's length and then its UTF-8. A call into `node:crypto` costs twenty times as much.
 */
export function digestInto(
  out: Int32Array,
  at: number,
  ids: DataView,
  start: number,
  end: number,
  key: Int32Array,
): void {
  let a = key[0]!;
  let b = key[1]!;
  let c = key[2]!;
  let d = key[3]!;
  for (let block = start - 4; block < end; block += BLOCK_BYTES) {
    a ^= block < start ? end - start : wordAt(ids, block, end);
    b ^= wordAt(ids, block + 4, end);
    c ^= wordAt(ids, block + 8, end);
    d ^= wordAt(ids, block + 12, end);
    for (let round = 0; round < ROUNDS; round++) {
      a = (a + b) | 0;
      b = rotate(b, 5) ^ a;
      c = (c + d) | 0;
      d = rotate(d, 8) ^ c;
      a = (rotate(a, 16) + d) | 0;
      d = rotate(d, 13) ^ a;
      c = (c + b) | 0;
      b = rotate(b, 7) ^ c;
      c = rotate(c, 16);
    }
  }
  out[at] = a;
  out[at + 1] = b;
  out[at + 2] = c;
  out[at + 3] = d | 1;
}

/** Which of `parts` equal ranges a digest falls in, by its first word. */
export function partOf(firstWord: number, parts: number): number {
  return (((firstWord >>> 1) * parts) / 2 ** 31) | 0;
}

export function isSameDigest(left: Int32Array, leftAt: number, right: Int32Array, rightAt: number): boolean {
  return (
    left[leftAt] === right[rightAt] &&
    left[leftAt + 1] === right[rightAt + 1] &&
    left[leftAt + 2] === right[rightAt + 2] &&
    left[leftAt + 3] === right[rightAt + 3]
  );
}

export function copyDigest(to: Int32Array, toAt: number, from: Int32Array, fromAt: number): void {
  to[toAt] = from[fromAt]!;
  to[toAt + 1] = from[fromAt + 1]!;
  to[toAt + 2] = from[fromAt + 2]!;
  to[toAt + 3] = from[fromAt + 3]!;
}

/** Zeros stand in for what lies past `end`. */
function wordAt(view: DataView, at: number, end: number): number {
  if (at + 4 <= end) return view.getInt32(at, true);
  let word = 0;
  for (let byte = end - 1; byte >= at; byte--) word = (word << 8) | view.getUint8(byte);
  return word;
}

function rotate(word: number, bits: number): number {
  return (word << bits) | (word >>> (32 - bits));
}
