import { MillraceError, messageOf } from "../../model/errors.js";

/**
 * The error for bytes that a reader could make nothing of. Rows, files and connections have checksums of their own,
 * so these were written wrong.
 */
export function garbled(what: string, cause: unknown): MillraceError {
  if (MillraceError.is(cause)) return cause;
  const message = `internal error, please report it: ${what} is garbled (${messageOf(cause)})`;
  return new MillraceError("REPORT_BUG", message, { cause });
}

export function decodeMessage<M>(type: { decode(bytes: Uint8Array): M }, bytes: Uint8Array, what: string): M {
  try {
    return type.decode(bytes);
  } catch (error) {
    throw garbled(what, error);
  }
}
