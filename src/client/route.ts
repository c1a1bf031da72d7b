import { setMaxListeners } from "node:events";
import { type Duration, durationMs } from "../model/duration.js";
import { parseAddress } from "../rpc/address.js";
import type { Peer } from "../rpc/call-failure.js";
import { Connections } from "../rpc/connections.js";
import { KnownGeneration } from "../rpc/generation.js";
import type { Security } from "../rpc/security.js";
import type { Route } from "./retry.js";

/** What a client's parts share, and how to end it. */
export function openRoute(
  address: string | (() => string | Promise<string>),
  { retryFor = "1m", token, tls }: Security & { readonly retryFor?: Duration | undefined },
  peer: Peer = "job",
): { readonly route: Route; close(): void } {
  if (typeof address !== "function") parseAddress(address);
  const connections = new Connections({ token, tls });
  const closing = new AbortController();
  setMaxListeners(0, closing.signal);
  return {
    route: {
      peer,
      connections,
      generation: new KnownGeneration(),
      retryForMs: retryFor === Number.POSITIVE_INFINITY ? retryFor : durationMs(retryFor, "retryFor"),
      closed: closing.signal,
      locate: typeof address === "function" ? async () => (await address()).trim() : () => address,
    },
    close(): void {
      closing.abort();
      connections.close();
    },
  };
}
