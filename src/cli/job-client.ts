import type { Client } from "../client/index.js";
import { durationMs } from "../model/duration.js";
import { flag } from "./flags.js";
import { findJob, type JobAddressFlags, securityFrom } from "./job-address.js";

export interface ClientFlags extends JobAddressFlags {
  readonly retryFor?: string;
}

const DEFAULT_RETRY = "10s";

export const retryFlag = (): ReturnType<typeof flag> =>
  flag("--retry-for <duration>", `how long the job may be out of reach (default: ${DEFAULT_RETRY})`);

/** A client that follows the job through restarts, to a new port if it is found by its state folder. */
export async function connectToJob(flags: ClientFlags): Promise<Client> {
  const retryFor = durationMs(flags.retryFor ?? DEFAULT_RETRY, "--retry-for");
  // With a state folder, a job that is still starting is waited for like one that restarts.
  if (flags.state === undefined) await findJob(flags);
  const { connect } = await import("../client/index.js");
  return connect(flags.address ?? (async () => (await findJob(flags)).address), { ...securityFrom(flags), retryFor });
}
