import { createHash, timingSafeEqual } from "node:crypto";
import { ServerInterceptingCall, type ServerInterceptor, status } from "@grpc/grpc-js";
import { MillraceError } from "../model/errors.js";

export const TOKEN_HEADER = "authorization";

/** The value of the header that carries a token. */
export function bearer(token: string): string {
  if (!/^[!-~]+$/.test(token)) {
    const rule = "must be printable ASCII with no spaces or line breaks, and not empty";
    throw new MillraceError("FIX_USAGE", `the token (--token or MILLRACE_TOKEN) ${rule}`);
  }
  return `Bearer ${token}`;
}

/** Ends a call that lacks the token before any of its messages is read. */
export function requireToken(token: string, isOpen: (path: string) => boolean): ServerInterceptor {
  // Digests have one length, so the comparison takes the same time whatever was sent.
  const expected = digest(bearer(token));
  const objectionTo = (header: string | Buffer | undefined): string | undefined => {
    if (header === undefined) return 'this job needs its token: --token, or "authorization: Bearer TOKEN"';
    const given = digest(header.toString().replace(/^bearer +/i, "Bearer "));
    return timingSafeEqual(given, expected) ? undefined : "the token is not this job's";
  };
  return ({ path }, call) =>
    new ServerInterceptingCall(call, {
      start: (listen) =>
        listen({
          onReceiveMetadata(metadata, proceed): void {
            const details = isOpen(path) ? undefined : objectionTo(metadata.get(TOKEN_HEADER)[0]);
            if (details === undefined) proceed(metadata);
            else call.sendStatus({ code: status.UNAUTHENTICATED, details });
          },
        }),
    });
}

function digest(text: string): Buffer {
  return createHash("sha256").update(text).digest();
}
