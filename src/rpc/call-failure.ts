import { status } from "@grpc/grpc-js";
import { MillraceError } from "../model/errors.js";
import { isCallFailure } from "./method.js";

/** grpc-js reports every failure to connect as UNAVAILABLE, with the cause only in its text. */
const NOT_CONNECTED = /^(?:No connection established\. Last error: (?:Error: )?|(?=Name resolution failed))/;
/** The time and the note that it adds after the cause. */
const TRAILER = /(?: \(\d{4}-[^)]*\))?\.?(?: Resolution note:.*)?$/s;
const OPENSSL_REASON = /SSL routines:[^:]*:([^:]+)/;
const TLS_MISMATCH = /certificate|unknown ca|wrong version number|packet length too long/i;

/** What messages call the other end. */
export type Peer = "job" | "log server";

export interface CallFailure {
  readonly code: status;
  readonly details: string;
}

/** True when the two ends do not accept each other's token or certificates, which trying again will not change. */
export function isAuthenticationFailure({ code, details }: CallFailure): boolean {
  if (code === status.UNAVAILABLE) return NOT_CONNECTED.test(details) && TLS_MISMATCH.test(details);
  return code === status.UNAUTHENTICATED;
}

/** True when the call may succeed if it is made again. A connection that is cut in mid-call shows as any of these. */
export function isPassingFailure({ code }: CallFailure): boolean {
  return [status.UNAVAILABLE, status.CANCELLED, status.DEADLINE_EXCEEDED, status.INTERNAL].includes(code);
}

export function wasReset(details: string): boolean {
  return details.startsWith("Received RST_STREAM");
}

/** Why a call to `address` failed, for a person. */
export function describeFailure(failure: CallFailure, address: string, peer: Peer = "job"): string {
  const { code, details } = failure;
  if (code === status.UNAUTHENTICATED) return `${address} refused the call: ${details}`;
  if (code === status.DEADLINE_EXCEEDED) return `${address} did not answer in time`;
  if (code === status.UNIMPLEMENTED) return `${address} is not a Millrace ${peer}, or does not have this service`;
  if (code !== status.UNAVAILABLE || !NOT_CONNECTED.test(details)) return details;
  if (details.includes("ECONNREFUSED")) return `nothing is listening at ${address}; the ${peer} is not running there`;
  const cause = OPENSSL_REASON.exec(details)?.[1] ?? details.replace(NOT_CONNECTED, "").replace(TRAILER, "");
  const what = isAuthenticationFailure(failure) ? "TLS failed with" : "cannot connect to";
  return `${what} ${address} (${cause}); check the address, and that the --tls flags suit the ${peer}'s`;
}

/** Makes a failed call a `MillraceError`, and leaves any other error as it is. */
export function explainFailure(error: unknown, address: string): unknown {
  if (!isCallFailure(error)) return error;
  const code = error.code === status.INVALID_ARGUMENT || error.code === status.NOT_FOUND ? "FIX_USAGE" : "FIX_INPUT";
  return new MillraceError(code, describeFailure(error, address), { cause: error });
}
