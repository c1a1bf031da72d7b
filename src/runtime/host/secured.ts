import type { Topology } from "../../model/topology.js";
import type { ListeningSource, Security } from "../../rpc/security.js";

/** The topology to run: each source that opens a port asks of its callers what the job asks of its own. */
export function secured(topology: Topology, security: Security): Topology {
  const stages = topology.stages.map((stage) =>
    stage.kind === "source" && "securedBy" in stage.source
      ? { ...stage, source: (stage.source as ListeningSource<unknown>).securedBy(security) }
      : stage,
  );
  return { ...topology, stages };
}
