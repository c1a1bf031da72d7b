import type { Command } from "commander";
import { checkFlag, printCheck } from "./check-flag.js";
import { usageError } from "./exit.js";
import { flag } from "./flags.js";
import { addWatchingFlags, type RunFlags, stateFlag } from "./job-flags.js";
import { logger } from "./logger.js";
import { addSecurityFlags } from "./security-flags.js";

const HELP = `
Start each node of the config, in any order, each with a state folder of its own.
The nodes of a finite job end together, once all of it is done.

Example:
  // nodes.json
  {
    "isolate": true,
    "nodes": { "clicks": "10.0.0.1:7400", "per-minute": "10.0.0.2:7400", "minutes": "10.0.0.3:7400" }
  }

  MILLRACE_TOKEN=... millrace node clicks.ts --config nodes.json --name per-minute --state ./state`;

interface NodeFlags extends RunFlags {
  readonly config: string;
  readonly name: string;
  readonly check?: boolean;
}

export function addNodeCommand(program: Command): void {
  const command = program
    .command("node")
    .summary("run one node of a pipeline that is spread over several machines")
    .description("Run one node of a pipeline. It finds the others at the addresses in a config file.")
    .usage("<pipeline> --config <file> --name <node> [options]")
    .argument("<pipeline>", "the file, such as pipeline.ts; the same on every node")
    .optionsGroup("Running:")
    .addOption(flag("--config <file>", "JSON with every node's address").makeOptionMandatory())
    .addOption(flag("--name <node>", "which of them this is").makeOptionMandatory())
    .addOption(stateFlag())
    .addOption(checkFlag())
    .addOption(flag("--listen <host:port>", "listen here, if not at its address in the config"));
  addSecurityFlags(addWatchingFlags(command)).addHelpText("after", HELP).action(node);
}

async function node(path: string, flags: NodeFlags): Promise<void> {
  const [{ loadPipeline }, { presentationOf, runJob }, { readNodeConfig }, { runNode }] = await Promise.all([
    import("./load-pipeline.js"),
    import("./run-job.js"),
    import("../cluster/node-config.js"),
    import("../runtime/run-node.js"),
  ]);
  const topology = (await loadPipeline(path)).topology();
  const config = await readNodeConfig(flags.config, topology);
  if (!config.nodes.has(flags.name)) {
    throw usageError(
      `--name: ${flags.config} has no node "${flags.name}"; it has ${[...config.nodes.keys()].join(", ")}`,
    );
  }
  if (flags.check) return printCheck(flags, { topology, isolate: config.isolate, node: flags.name });
  logger.identify({ pipeline: topology.name, worker: flags.name });
  await runJob((options) => runNode(topology, config, flags.name, options), flags, presentationOf(topology));
}
