const SLOT_BYTES = 8;

/** About how much memory a value takes, to within a small factor. Precondition: `copyValue` has accepted it. */
export function roughBytes(value: unknown): number {
  if (typeof value !== "object" || value === null)
    return typeof value === "string" ? SLOT_BYTES + value.length : SLOT_BYTES;
  let sizeBytes = 2 * SLOT_BYTES;
  if (Array.isArray(value)) for (let index = 0; index < value.length; index++) sizeBytes += roughBytes(value[index]);
  else if (value instanceof Map || value instanceof Set) for (const item of value) sizeBytes += roughBytes(item);
  else if (ArrayBuffer.isView(value) || value instanceof ArrayBuffer) sizeBytes += value.byteLength;
  else for (const name in value) sizeBytes += roughBytes((value as Record<string, unknown>)[name]);
  return sizeBytes;
}
