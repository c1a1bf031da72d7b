/** The limits that ingest.proto states. */
export const MAX_REQUEST_RECORDS = 10_000;
export const MAX_JSON_BYTES = 1 << 20;
export const MAX_NAME_LENGTH = 256;
export const MAX_PRODUCERS = 256;

/** Counts the bytes only of text that could be too long. */
export function isOversized(json: string): boolean {
  return 3 * json.length > MAX_JSON_BYTES && Buffer.byteLength(json) > MAX_JSON_BYTES;
}
