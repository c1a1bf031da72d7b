import { createRequire } from "node:module";
import type { buf } from "crc-32";

/** CRC-32C, as a signed integer. */
const crc32c: (bytes: Uint8Array) => number = (
  createRequire(import.meta.url)("crc-32/crc32c.js") as { buf: typeof buf }
).buf;

/** The checksum as LevelDB stores it in logs and tables: rotated and offset, so that CRCs of CRCs stay strong. */
export function maskedCrc32c(bytes: Uint8Array): number {
  const crc = crc32c(bytes);
  return (((crc >>> 15) | (crc << 17)) + 0xa282ead8) >>> 0;
}
