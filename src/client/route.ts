import { setMaxListeners } from "node:events";
import { type Duration, durationMs } from "../model/duration.js";
import { MillraceError } from "../model/errors.js";
import { checkOptionNames } from "../model/options.js";
import { parseAddress } from "../rpc/address.js";
import type { Peer } from "../rpc/call-failure.js";
import { Connections } from "../rpc/connections.js";
import { KnownGeneration } from "../rpc/generation.js";
import type { Security } from "../rpc/security.js";
import { AddressList } from "./address-list.js";
import type { Route } from "./retry.js";

type Place = string | readonly string[] | (() => string | Promise<string>);

/**
 * @example
 * connect("jobs.internal:7400", { security: { token: process.env.MILLRACE_TOKEN }, retryFor: "10m" })
 */
export interface ClientOptions {
  readonly security?: Security | undefined;
  /** How long the job may be out of reach before a call fails. By default 1m; `Infinity` never gives up. */
  readonly retryFor?: Duration | undefined;
}

/** What a client's parts share, and how to end it. */
export function openRoute(
  address: Place,
  options: ClientOptions,
  peer: Peer = "job",
): { readonly route: Route; close(): void } {
  checkOptionNames("a client", options, ["security", "retryFor"]);
  const { security, retryFor = "1m" } = options;
  const connections = new Connections(security);
  const closing = new AbortController();
  setMaxListeners(0, closing.signal);
  return {
    route: {
      peer,
      connections,
      generation: new KnownGeneration(),
      retryForMs: retryFor === Number.POSITIVE_INFINITY ? retryFor : durationMs(retryFor, "retryFor"),
      closed: closing.signal,
      ...locator(address, connections, peer),
    },
    close(): void {
      closing.abort();
      connections.close();
    },
  };
}

function locator(place: Place, connections: Connections, peer: Peer): Pick<Route, "locate" | "passOver"> {
  if (typeof place === "function") return { locate: async () => (await place()).trim() };
  const addresses = [...new Set([place].flat())];
  for (const address of addresses) parseAddress(address);
  const [first] = addresses;
  if (first === undefined) throw new MillraceError("FIX_USAGE", "the list of addresses is empty; give a HOST:PORT");
  return addresses.length === 1 ? { locate: () => first } : new AddressList(addresses, connections, peer);
}
