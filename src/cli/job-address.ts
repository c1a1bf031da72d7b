import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import type { Command, Option } from "commander";
import { MillraceError, messageOf } from "../model/errors.js";
import type { Peer } from "../rpc/call-failure.js";
import type { Connections } from "../rpc/connections.js";
import type { Security } from "../rpc/security.js";
import { usageError } from "./exit.js";
import { flag } from "./flags.js";
import { addCredentialFlags, type SecurityFlags, securityFrom } from "./security-flags.js";

const ADDRESS_FILE = "address";

/** The flags of a command that talks to a running job. */
export interface JobAddressFlags extends SecurityFlags {
  readonly address?: string;
  readonly state?: string;
}

export interface FoundJob {
  readonly address: string;
  readonly security: Security;
}

export function addJobAddressFlags(
  command: Command,
  state: Option = flag("--state <dir>", "its state folder, if it runs on this machine"),
  peer: Peer = "job",
): Command {
  command
    .optionsGroup(`Finding the ${peer}:`)
    .addOption(
      flag(
        "--address <host:port>",
        peer === "job" ? "where any of its processes listens" : "where it listens",
      ).conflicts("state"),
    )
    .addOption(state);
  return addCredentialFlags(command);
}

export async function findJob(flags: JobAddressFlags, peer: Peer = "job"): Promise<FoundJob> {
  return { address: flags.address ?? (await addressIn(flags.state, peer)), security: securityFrom(flags) };
}

/** Also finds a job that does not listen, by ringing at its state folder. It then serves `Status` there. */
async function reachJob(flags: JobAddressFlags): Promise<FoundJob> {
  const { state } = flags;
  if (state === undefined || existsSync(join(state, ADDRESS_FILE))) return findJob(flags);
  const reached = await (await import("../runtime/folder/reach-job.js")).reach(state);
  if ("address" in reached) return { address: reached.address, security: { token: reached.token } };
  await reached.release();
  throw new MillraceError(
    "FIX_INPUT",
    `no job is running on the state folder ${state}; "millrace inspect" shows what it left`,
  );
}

/** Finds the job, and explains any call to it that fails. */
export async function callJob<T>(
  flags: JobAddressFlags,
  use: (connections: Connections, address: string) => Promise<T>,
  find: (flags: JobAddressFlags) => Promise<FoundJob> = reachJob,
): Promise<T> {
  const { address, security } = await find(flags);
  const [rpc, { explainFailure }] = await Promise.all([
    import("../rpc/connections.js"),
    import("../rpc/call-failure.js"),
  ]);
  const connections = new rpc.Connections(security);
  try {
    return await use(connections, address);
  } catch (error) {
    throw explainFailure(error, address);
  } finally {
    connections.close();
  }
}

async function addressIn(state: string | undefined, peer: Peer): Promise<string> {
  if (state === undefined) throw usageError(`say which ${peer}, with --state DIR or --address HOST:PORT`);
  try {
    const address = (await readFile(join(state, ADDRESS_FILE), "utf8")).trim();
    // A job that listens on every interface is called on loopback.
    return address.replace(/^0\.0\.0\.0:/, "127.0.0.1:").replace(/^\[::\]:/, "[::1]:");
  } catch (error) {
    const wayOut = peer === "job" ? "--listen 127.0.0.1:0" : '"millrace log serve"';
    const message =
      (error as NodeJS.ErrnoException).code === "ENOENT"
        ? `no ${peer} is listening on the state folder ${state}; start it with ${wayOut}`
        : `cannot read the ${peer}'s address in ${state}: ${messageOf(error)}`;
    throw new MillraceError("FIX_INPUT", message, { cause: error });
  }
}
