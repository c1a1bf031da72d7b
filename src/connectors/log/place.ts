import { misuse } from "../../model/options.js";
import { parseAddress } from "../../rpc/address.js";
import type { Security } from "../../rpc/security.js";

/** HOST:PORT, or for a server that may come back elsewhere, a function that is asked before each attempt. */
export type LogServerAddress = string | (() => string | Promise<string>);

/** A log, and how to reach it. None of it is a setting: a job knows its log by the id in its positions. */
export interface LogPlace {
  readonly address: LogServerAddress;
  readonly log: string;
  readonly security: Security | undefined;
}

export function checkedPlace(owner: string, place: LogPlace): LogPlace {
  if (typeof place.log !== "string" || place.log === "") {
    throw misuse(owner, `name the server and then the log, as in ${owner}("127.0.0.1:7500", "clicks")`);
  }
  if (typeof place.address !== "function") parseAddress(place.address);
  return place;
}
