import type { Command } from "commander";
import type { ClusterCommandFlags } from "./cluster-actions.js";
import { clusterFlag, jobFlag } from "./cluster-flags.js";
import { jsonFlag } from "./flags.js";

const HELP = `
Workers are started with "millrace run PIPELINE --cluster URL".

Examples:
  millrace cluster status --cluster postgres://millrace@db/streams
  millrace cluster drain worker-2 --job billing --cluster postgres://millrace@db/streams`;

const actions = (): Promise<typeof import("./cluster-actions.js")> => import("./cluster-actions.js");

export function addClusterCommand(program: Command): void {
  const cluster = program
    .command("cluster")
    .summary("show and steer the jobs of a cluster")
    .description("Show and steer the jobs whose state is in one PostgreSQL database.")
    .addHelpText("after", HELP);
  const command = (usage: string, description: string): Command =>
    cluster.command(usage).description(description).addOption(clusterFlag("its database").makeOptionMandatory());

  command("status", "show each job's workers and shards")
    .addOption(jobFlag("only this one"))
    .addOption(jsonFlag())
    .action(async (flags: ClusterCommandFlags) => (await actions()).showStatus(flags));
  command("drain <worker>", "move a worker's shards to the others, and give it no more")
    .addOption(jobFlag())
    .action(async (worker: string, flags: ClusterCommandFlags) => (await actions()).drain(worker, flags));
  command("pause", "stop every shard; the workers stay")
    .addOption(jobFlag())
    .action(async (flags: ClusterCommandFlags) => (await actions()).pause(flags));
  command("resume [worker]", "undo a pause, or a worker's drain")
    .addOption(jobFlag())
    .action(async (worker: string | undefined, flags: ClusterCommandFlags) => (await actions()).resume(worker, flags));
  command("remove <job>", "delete a job that has no workers, with all of its state").action(
    async (job: string, flags: ClusterCommandFlags) => (await actions()).remove(job, flags),
  );
}
