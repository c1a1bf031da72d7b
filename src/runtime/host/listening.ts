import { rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Topology } from "../../model/topology.js";
import type { Security } from "../../rpc/security.js";
import { DRAFT_SUFFIX } from "../../state/level/durable-files.js";
import { stateFailure } from "../../state/level/failures.js";
import { settingsOf } from "../describe-graph.js";
import type { RunOptions } from "../run-options.js";

export const ANY_LOOPBACK_PORT = "127.0.0.1:0";
const ADDRESS_FILE = "address";

export interface Endpoint {
  readonly listen: string;
  readonly security: Security;
}

/** The names of the sources and sinks that are reached over gRPC. */
export function servedStages(topology: Topology): string[] {
  const served = topology.stages.filter(
    (stage) => stage.kind !== "computation" && settingsOf(stage).connector === "grpc",
  );
  return served.map(({ name }) => name);
}

/** Where a job takes its clients' calls. Undefined when it has no reason to listen. */
export function clientEndpoint(topology: Topology, { listen, security = {} }: RunOptions): Endpoint | undefined {
  if (listen === undefined && servedStages(topology).length === 0) return undefined;
  return { listen: listen ?? ANY_LOOPBACK_PORT, security };
}

/** Lets commands find a job by its state folder, which the caller holds. Undefined takes the address away. */
export async function postAddress(state: string | undefined, address: string | undefined): Promise<void> {
  if (state === undefined) return;
  const path = join(state, ADDRESS_FILE);
  try {
    if (address === undefined) return await rm(path, { force: true });
    // Renamed into place, so that no reader finds it empty. It means nothing after a power cut, so it is not synced.
    await writeFile(path + DRAFT_SUFFIX, `${address}\n`);
    await rename(path + DRAFT_SUFFIX, path);
  } catch (error) {
    throw stateFailure(state, error);
  }
}
