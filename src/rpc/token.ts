import { ServerInterceptingCall, type ServerInterceptor, status } from "@grpc/grpc-js";
import { tokenCheck } from "./token-check.js";

export const TOKEN_HEADER = "authorization";

/** Ends a call that lacks the token before any of its messages is read. */
export function requireToken(token: string, isOpen: (path: string) => boolean): ServerInterceptor {
  const objectionTo = tokenCheck(token);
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
