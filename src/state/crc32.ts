import { createRequire } from "node:module";
import * as zlib from "node:zlib";
import type { buf } from "crc-32";

/** Below this, the call into zlib costs more than it saves. */
const NATIVE_FROM_BYTES = 128;

const inJavaScript = (createRequire(import.meta.url)("crc-32") as { buf: typeof buf }).buf;
/** Since Node 20.15. */
const native = (zlib as Partial<Pick<typeof zlib, "crc32">>).crc32;

/** CRC-32 as zlib has it, unsigned. Pass the result for the bytes before as `seed` to continue it. */
export function crc32(bytes: Uint8Array, seed = 0): number {
  return native && bytes.length >= NATIVE_FROM_BYTES ? native(bytes, seed) : inJavaScript(bytes, seed) >>> 0;
}
