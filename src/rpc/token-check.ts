import { createHash, timingSafeEqual } from "node:crypto";
import { MillraceError } from "../model/errors.js";

/** The value of the header that carries a token. */
export function bearer(token: string): string {
  if (!/^[!-~]+$/.test(token)) {
    const rule = "must be printable ASCII with no spaces or line breaks, and not empty";
    throw new MillraceError("FIX_USAGE", `the token (--token or MILLRACE_TOKEN) ${rule}`);
  }
  return `Bearer ${token}`;
}

/** Gives what is wrong with a call's `authorization` header, if anything. */
export function tokenCheck(token: string): (header: string | Buffer | undefined) => string | undefined {
  // Digests have one length, so the comparison takes the same time whatever was sent.
  const expected = digest(bearer(token));
  return (header) => {
    if (header === undefined) return 'this job needs its token: --token, or "authorization: Bearer TOKEN"';
    const given = digest(header.toString().replace(/^bearer +/i, "Bearer "));
    return timingSafeEqual(given, expected) ? undefined : "the token is not this job's";
  };
}

function digest(text: string): Buffer {
  return createHash("sha256").update(text).digest();
}
