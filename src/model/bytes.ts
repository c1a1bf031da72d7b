/** Text as UTF-8, or the same memory as a `Buffer`. */
export function bufferOf(content: Uint8Array | string): Buffer {
  if (typeof content === "string") return Buffer.from(content);
  return Buffer.isBuffer(content) ? content : Buffer.from(content.buffer, content.byteOffset, content.length);
}

/** The same memory, to be read and written a word at a time. */
export function viewOf(bytes: Uint8Array): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
}
