/**
 * Turns values into the bytes of messages and back. Each method throws on what it cannot take.
 *
 * @example
 * const packed: MessageCodec<Order> = { decode: (bytes) => unpack(bytes), encode: (order) => pack(order) };
 */
export interface MessageCodec<T> {
  decode(bytes: Buffer): T;
  encode(value: T): Uint8Array;
}

export function isCodec(format: unknown): format is MessageCodec<unknown> {
  const { decode, encode } = (format ?? {}) as Partial<MessageCodec<unknown>>;
  return typeof decode === "function" && typeof encode === "function";
}
