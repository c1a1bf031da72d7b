/** Text as UTF-8, or the same memory as a `Buffer`. */
export function bufferOf(content: Uint8Array | string): Buffer {
  if (typeof content === "string") return Buffer.from(content);
  return Buffer.isBuffer(content) ? content : Buffer.from(content.buffer, content.byteOffset, content.length);
}
