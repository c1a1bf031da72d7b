import type { Connections } from "../connections.js";
import { fromExactJsonText } from "../json-value.js";
import { GET, LIST, QUERY_TIMEOUT_MS } from "./protocol.js";

export interface KeyListing {
  readonly entries: { readonly key: string; readonly value: unknown }[];
  /** Absent on the last page. */
  readonly nextPageToken?: string;
}

/** Undefined when the key has no state. Like `listKeys`, it rejects with grpc-js's `ServiceError`. */
export async function getKey(
  connections: Connections,
  address: string,
  { stage, key }: { readonly stage?: string; readonly key: string },
): Promise<unknown> {
  const { found, json } = await connections.call(address, GET, { stage, key, jsonOnly: true }, QUERY_TIMEOUT_MS);
  return found ? fromExactJsonText(json) : undefined;
}

export async function listKeys(
  connections: Connections,
  address: string,
  request: { readonly stage?: string; readonly pageSize?: number; readonly pageToken?: string } = {},
): Promise<KeyListing> {
  const page = await connections.call(address, LIST, { ...request, jsonOnly: true }, QUERY_TIMEOUT_MS);
  const entries = page.entries.map(({ key, json }) => ({ key: key!, value: fromExactJsonText(json!) }));
  return page.nextPageToken === "" ? { entries } : { entries, nextPageToken: page.nextPageToken };
}
