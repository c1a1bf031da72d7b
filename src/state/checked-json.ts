import { crc32 } from "./crc32.js";

// A flipped bit mostly leaves JSON well-formed, so a file of it has one more field: `checksum`, the CRC-32 of the
// others as JSON.stringify spells them. People can still read it, and its blanks and line ends do not count.

export function checkedJson(fields: object): string {
  return `${JSON.stringify({ ...fields, checksum: checksumOf(fields) }, undefined, 2)}\n`;
}

/** Undefined when the text is not as `checkedJson` wrote it. */
export function parseCheckedJson(text: string): object | undefined {
  try {
    const { checksum, ...fields } = JSON.parse(text);
    return checksum === checksumOf(fields) ? fields : undefined;
  } catch {
    return undefined;
  }
}

function checksumOf(fields: object): number {
  return crc32(Buffer.from(JSON.stringify(fields)));
}
