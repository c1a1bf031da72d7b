import type { MoveRequest, ShardControl, ShardMap } from "../rpc/shards/control.js";
import { SLOT_COUNT } from "../state/slots.js";
import { findJob, type JobAddressFlags } from "./job-address.js";
import { logger } from "./logger.js";
import { print } from "./print.js";
import { table } from "./table.js";

export interface ShardFlags extends JobAddressFlags {
  readonly json?: boolean;
}

const inFolder = (): Promise<typeof import("../runtime/moves/folder-shards.js")> =>
  import("../runtime/moves/folder-shards.js");

export async function listShards(flags: ShardFlags): Promise<void> {
  const { state } = flags;
  await show(
    state === undefined ? await (await atAddress(flags)).list() : await (await inFolder()).listShardsOf(state),
    flags,
  );
}

export async function moveShards(request: MoveRequest, flags: ShardFlags): Promise<void> {
  const { state } = flags;
  const move = (shards: ShardControl): Promise<ShardMap> => shards.move(request);
  const map =
    state === undefined ? await move(await atAddress(flags)) : await (await inFolder()).withShardsOf(state, move);
  await show(map, flags);
  const places = map.shards.filter(({ pid }) => pid > 0).map(({ node, pid }) => `${pid} ${node}`);
  if (new Set(places).size < places.length) {
    const wayOut = 'Its next "millrace run" or "millrace aggregate" gives each a worker';
    logger.info([`The job runs in one process, so its shards share a core. ${wayOut}.`]);
  }
}

async function atAddress(flags: ShardFlags): Promise<ShardControl> {
  const { address, security } = await findJob(flags);
  return (await import("../rpc/shards/client.js")).shardsAt(address, security);
}

async function show(map: ShardMap, { json }: ShardFlags): Promise<void> {
  const rows = map.shards.map(({ name, node, firstSlot, endSlot, pid, note }) => {
    const percent = ((100 * (endSlot - firstSlot)) / SLOT_COUNT).toFixed(1);
    return [name, node, `${firstSlot}-${endSlot - 1}`, `${percent}%`, pid > 0 ? String(pid) : "-", note];
  });
  await print(`${json ? JSON.stringify(map) : table(["SHARD", "NODE", "SLOTS", "KEYS", "PID", ""], rows)}\n`);
}
