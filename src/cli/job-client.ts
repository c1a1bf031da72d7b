import type { Client, ClientOptions } from "../client/index.js";
import { durationMs } from "../model/duration.js";
import type { Peer } from "../rpc/call-failure.js";
import { flag } from "./flags.js";
import { findJob, type JobAddressFlags } from "./job-address.js";
import { securityFrom } from "./security-flags.js";

export interface ClientFlags extends JobAddressFlags {
  readonly retryFor?: string;
}

const DEFAULT_RETRY = "10s";

export const retryFlag = (peer: Peer = "job"): ReturnType<typeof flag> =>
  flag("--retry-for <duration>", `how long the ${peer} may be out of reach (default: ${DEFAULT_RETRY})`);

/** For a client that follows the job through restarts, to a new port if it is found by its state folder. */
export async function clientArguments(
  flags: ClientFlags,
  peer: Peer = "job",
): Promise<[address: string | (() => Promise<string>), options: ClientOptions]> {
  const retryFor = durationMs(flags.retryFor ?? DEFAULT_RETRY, "--retry-for");
  // With a state folder, a job that is still starting is waited for like one that restarts.
  if (flags.state === undefined) await findJob(flags, peer);
  return [
    flags.address ?? (async () => (await findJob(flags, peer)).address),
    { security: securityFrom(flags), retryFor },
  ];
}

export async function connectToJob(flags: ClientFlags): Promise<Client> {
  const found = await clientArguments(flags);
  return (await import("../client/index.js")).connect(...found);
}
