import { existsSync } from "node:fs";
import { readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { adopt } from "../../reshard/adopt.js";
import { type Move, rolesIn } from "../../reshard/move.js";
import type { Handovers } from "../../reshard/site.js";
import { checkedJson, parseCheckedJson } from "../../state/checked-json.js";
import { makeFolder, replaceFile, syncFolder } from "../../state/level/durable-files.js";
import { damagedState } from "../../state/level/failures.js";
import { removeLevelStore } from "../../state/level/level-store.js";
import { sealRow, unsealRow } from "../../state/level/row.js";
import type { Store } from "../../state/store.js";
import { MOVE_FOLDER, SHARDS_FOLDER, shardPath } from "../folder/folder-layout.js";
import { isSharding, type Manifest } from "../folder/manifest.js";
import { awaitRelease, openWhenFree } from "../folder/open-store.js";

// What a move leaves in a state folder, in order. Each step is durable before the next.
//
//   millrace.move/move.json        the shardings before and after
//   shards/CHILD/                  the children's stores
//   millrace.move/SHARD.handover   for each shard that stays
//   millrace.json                  has the new sharding: the commit point
//
// Then the shards that stay adopt their handovers, and the parents' stores go, and last the record. So whoever finds a
// record finishes the move if the manifest has its sharding, and otherwise deletes its children.

const MOVE_FILE = "move.json";

export async function recordMove(folder: string, move: Move): Promise<void> {
  await rm(join(folder, MOVE_FOLDER), { recursive: true, force: true });
  await makeFolder(join(folder, MOVE_FOLDER));
  await replaceFile(join(folder, MOVE_FOLDER, MOVE_FILE), checkedJson(move));
}

export async function recordHandovers(folder: string, handovers: Handovers): Promise<void> {
  await Promise.all(
    Array.from(handovers, ([shard, bytes]) =>
      replaceFile(handoverPath(folder, shard), sealRow(Buffer.from(shard), bytes)),
    ),
  );
}

/** Deletes the stores that the move has left over, which must be closed, and then its record. */
export async function eraseMove(folder: string, leftOver: readonly string[]): Promise<void> {
  for (const store of leftOver.map((shard) => shardPath(folder, shard))) {
    // This goes file by file, so as not to take every thread that a commit could run on.
    await removeLevelStore(store);
    await rm(store, { recursive: true, force: true });
  }
  await syncFolder(join(folder, SHARDS_FOLDER));
  const record = join(folder, MOVE_FOLDER);
  if (!existsSync(record)) return;
  await rm(join(record, MOVE_FILE), { force: true });
  await syncFolder(record);
  await rm(record, { recursive: true });
}

/** Finishes or undoes the move that a crash has left, and says which. Precondition: the folder's lock is held. */
export async function recoverMove(folder: string, manifest: Manifest): Promise<string | undefined> {
  const move = await recordedMove(folder);
  if (!move) return void (await eraseMove(folder, []));
  const { parents, children, bystanders } = rolesIn(move);
  const isMade = isDecided(move, manifest);
  for (const shard of isMade ? bystanders : []) {
    const store = await openWhenFree(shardPath(folder, shard));
    await catchUp(folder, manifest, shard, store).finally(() => store.close());
  }
  const leftOver = (isMade ? parents : children).filter((shard) => !manifest.shards.includes(shard));
  for (const shard of leftOver) await awaitRelease(shardPath(folder, shard));
  await eraseMove(folder, leftOver);
  return `${isMade ? "finished" : "undid"} the interrupted move of ${describeMove(move)}`;
}

/** Has a shard's store, or a clone of it, adopt a move that was decided and not finished. */
export async function catchUp(folder: string, manifest: Manifest, shard: string, store: Store): Promise<void> {
  const move = await recordedMove(folder);
  if (!move || !isDecided(move, manifest) || !rolesIn(move).bystanders.includes(shard)) return;
  const path = handoverPath(folder, shard);
  const handover = existsSync(path) ? unsealRow(Buffer.from(shard), await readFile(path)) : undefined;
  if (!handover) throw damagedState(folder, `${join(MOVE_FOLDER, `${shard}.handover`)} is missing or garbled`);
  await adopt(store, shard, handover);
}

export function describeMove(move: Move): string {
  const { parents, children } = rolesIn(move);
  return `${parents.join(", ")} into ${children.join(", ")}`;
}

function isDecided({ after }: Move, { sharding }: Manifest): boolean {
  return sharding.version === after.version;
}

async function recordedMove(folder: string): Promise<Move | undefined> {
  const path = join(folder, MOVE_FOLDER, MOVE_FILE);
  if (!existsSync(path)) return undefined;
  const move = parseCheckedJson(await readFile(path, "utf8")) as Move | undefined;
  if (isSharding(move?.before) && isSharding(move.after)) return move;
  throw damagedState(folder, `${join(MOVE_FOLDER, MOVE_FILE)} is garbled`);
}

function handoverPath(folder: string, shard: string): string {
  return join(folder, MOVE_FOLDER, `${shard}.handover`);
}
