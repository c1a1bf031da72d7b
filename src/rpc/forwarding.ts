import type { Metadata } from "@grpc/grpc-js";
import type { Connections } from "./connections.js";

/** Marks a call that has been passed on once, so that a stale directory cannot send it in circles. */
const FORWARDED_HEADER = "millrace-forwarded";
const CHECK_INTERVAL_MS = 50;

/** What a call is passed on with. */
export function forwardingMetadata(connections: Connections): Metadata {
  const metadata = connections.metadata();
  metadata.set(FORWARDED_HEADER, "1");
  return metadata;
}

export function isForwarded({ metadata }: { readonly metadata: Metadata }): boolean {
  return metadata.get(FORWARDED_HEADER).length > 0;
}

/**
 * Waits for a call that was passed on to `address`, unless `whereNow` names another first. A process that hangs does not
 * close its sockets, and its successor is known sooner than pings would give it up.
 */
export function unlessMoved<T>(
  call: Promise<T>,
  address: string,
  whereNow: () => string | undefined,
  failure: () => Error,
): Promise<T> {
  let check: NodeJS.Timeout | undefined;
  return new Promise<T>((resolve, reject) => {
    check = setInterval(() => {
      if ((whereNow() ?? address) !== address) reject(failure());
    }, CHECK_INTERVAL_MS).unref();
    call.then(resolve, reject);
  }).finally(() => clearInterval(check));
}
