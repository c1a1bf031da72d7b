import type { Command } from "commander";
import { SLOT_COUNT } from "../state/slots.js";
import { flag, jsonFlag, wholeNumber } from "./flags.js";
import { addJobAddressFlags } from "./job-address.js";
import { workerCount } from "./job-flags.js";
import type { ShardFlags } from "./shard-actions.js";

const MOVES = `
The job may be running or stopped. A running one goes on while the shards are copied, and
their keys then pause for a moment. The command prints the shards once the move is complete.`;

const SHARD_HELP = `${MOVES}

Examples:
  millrace shard list --state ./state
  millrace shard split main.0 --state ./state
  millrace shard merge main.1 main.2 --address 127.0.0.1:7400`;

const SCALE_HELP = `${MOVES}

Examples:
  millrace scale 4 --state ./state
  millrace scale 2 --node per-minute --address 127.0.0.1:7400`;

const actions = (): Promise<typeof import("./shard-actions.js")> => import("./shard-actions.js");

export function addShardCommands(program: Command): void {
  const shard = program
    .command("shard")
    .summary("list, split and merge a job's shards, even while it runs")
    .description("A shard is one range of the 4,096 slots that a node's keys hash to.")
    .addHelpText("after", SHARD_HELP);
  const subcommand = (usage: string, description: string): Command => shard.command(usage).description(description);

  withJobFlags(subcommand("list", "show each shard's slots and process")).action(async (flags: ShardFlags) =>
    (await actions()).listShards(flags),
  );

  const split = subcommand("split <shard>", "replace a shard by two");
  split.option("--at <slot>", "the first slot of the upper one (default: the middle)", wholeNumber(1, SLOT_COUNT - 1));
  withJobFlags(split).action(async (shard: string, flags: ShardFlags & { at?: number }) =>
    (await actions()).moveShards({ kind: "split", shard, atSlot: flags.at }, flags),
  );

  withJobFlags(subcommand("merge <shard> <neighbour>", "replace two neighbours by one")).action(
    async (shard: string, neighbour: string, flags: ShardFlags) =>
      (await actions()).moveShards({ kind: "merge", shard, neighbour }, flags),
  );

  const scale = program
    .command("scale")
    .summary("change a job's number of shards and workers, even while it runs")
    .description("Give each node of a job so many equal shards, in one move.")
    .argument("<n>", "how many", workerCount)
    .addOption(flag("--node <name>", "only this node"))
    .addHelpText("after", SCALE_HELP);
  withJobFlags(scale).action(async (count: number, flags: ShardFlags & { node?: string }) =>
    (await actions()).moveShards({ kind: "scale", count, node: flags.node }, flags),
  );
}

function withJobFlags(command: Command): Command {
  return addJobAddressFlags(command.addOption(jsonFlag()));
}
