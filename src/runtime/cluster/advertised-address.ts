import { isIP } from "node:net";
import { hostname } from "node:os";
import type { View } from "../../cluster/members/registry.js";
import { MillraceError } from "../../model/errors.js";
import { addressText, isLoopback, parseAddress } from "../../rpc/address.js";

const EVERY_INTERFACE = new Set(["0.0.0.0", "::"]);

/** Where the other workers are to call one that listens at `listening`. Throws if they could not. */
export function advertisedAddress(listening: string, advertise: string | undefined, { workers }: View): string {
  const { host, port } = parseAddress(advertise ?? listening);
  const own = addressText({ host, port: port || parseAddress(listening).port });
  if (EVERY_INTERFACE.has(host)) {
    throw new MillraceError(
      "FIX_USAGE",
      `other workers cannot call ${own}; say where they can with --advertise HOST:PORT`,
    );
  }
  const stranger = workers.find((worker) => worker.isLive && worker.host !== hostname());
  const unreachable = stranger && [own, stranger.address].find(isOnLoopback);
  if (unreachable !== undefined) {
    const problem = `the job has a worker on the host ${stranger!.host}, and no other host can call ${unreachable}`;
    throw new MillraceError("FIX_USAGE", `${problem}; give every worker a --listen that the others can reach`);
  }
  return own;
}

function isOnLoopback(address: string): boolean {
  const { host } = parseAddress(address);
  return host === "localhost" || (isIP(host) !== 0 && isLoopback(host));
}
