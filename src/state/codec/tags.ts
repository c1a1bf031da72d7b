/**
 * The stored form of a JavaScript value: a tag byte, then its body. Numbers are little-endian; `n` is a u32.
 *
 *   00-7f  the integer itself           c0 undefined   c1 null   c2 false   c3 true
 *   80-bf  ASCII, 0-63 bytes            c4 i32         c5 f64    c6 n UTF-8 bytes   c7 n UTF-16 bytes
 *   e0-ff  array, 0-31 values           c8 array: n values       c9 Map: n pairs    ca Set: n values
 *   cb  bigint: its digits              cc Date: f64             cd Decimal: units, scale
 *   ce  binary: u8 kind, n bytes        cf object of a new shape: n names, n values
 *   d0  object of a shape seen earlier in the same run of values: its index, then its values
 *   d1  the object that follows has no prototype
 *
 * It is our own because it must be exact and quick for small values: MessagePack libraries change `-0`, lone
 * surrogates and `__proto__`, and V8's serializer costs microseconds a call and is tied to Node's version.
 */
export const Tag = {
  SHORT_TEXT: 0x80,
  UNDEFINED: 0xc0,
  NULL: 0xc1,
  FALSE: 0xc2,
  TRUE: 0xc3,
  INT32: 0xc4,
  FLOAT64: 0xc5,
  UTF8: 0xc6,
  UTF16: 0xc7,
  ARRAY: 0xc8,
  MAP: 0xc9,
  SET: 0xca,
  BIGINT: 0xcb,
  DATE: 0xcc,
  DECIMAL: 0xcd,
  BINARY: 0xce,
  NEW_SHAPE: 0xcf,
  KNOWN_SHAPE: 0xd0,
  NO_PROTOTYPE: 0xd1,
  SHORT_ARRAY: 0xe0,
} as const;

export const SHORT_TEXT_LIMIT = 64;
export const SHORT_ARRAY_LIMIT = 32;

/** Roughly what decoded values take on the heap, from their encoded size and how many are objects. */
export function estimateHeapBytes(encodedBytes: number, objects: number): number {
  return 2 * encodedBytes + 96 * objects;
}
