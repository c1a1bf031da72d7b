import { rm } from "node:fs/promises";
import { join } from "node:path";
import { Copy, type Original } from "../../cluster/commits/copy.js";
import { Draft } from "../../cluster/commits/draft.js";
import type { View } from "../../cluster/members/registry.js";
import { addDrafts, handoverOf, type NewShard, succeed } from "../../cluster/postgres/shards.js";
import { adopt } from "../../reshard/adopt.js";
import { makeFolder } from "../../state/level/durable-files.js";
import { openLevelStore } from "../../state/level/level-store.js";
import { generationOf } from "../../state/restoration.js";
import { LOG_POSITION_KEY } from "../../state/row-keys.js";
import { SHARDS_FOLDER, shardPath } from "../folder/folder-layout.js";
import { readManifest, writeManifest } from "../folder/manifest.js";
import type { ClusterJob } from "./cluster-job.js";
import { codeOf, type JobDefinition } from "./definition.js";
import { diskIn } from "./worker-folder.js";

// A cluster's job as an ordinary state folder, and back. So backups, restores and upgrades have one implementation.

/**
 * Makes a state folder of the job as it was at one instant, and returns the view of that instant. The job may be
 * running: nothing is sent before it is committed, so the logs' ends at any instant are what a crash would leave.
 */
export async function checkOut(job: ClusterJob, original: Original, folder: string): Promise<View<JobDefinition>> {
  for (;;) {
    await rm(folder, { recursive: true, force: true });
    await makeFolder(join(folder, SHARDS_FOLDER));
    const copies = new Map<string, Copy>();
    try {
      const cut = await copyCut(job, original, folder, copies);
      if (!cut) continue;
      await writeManifest(folder, { ...cut.job.definition.manifest, begun: true });
      return cut;
    } finally {
      for (const { store } of copies.values()) await store.close();
    }
  }
}

/** Undefined if the job has moved or been upgraded meanwhile. */
async function copyCut(
  job: ClusterJob,
  original: Original,
  folder: string,
  copies: Map<string, Copy>,
): Promise<View<JobDefinition> | undefined> {
  const look = async (): Promise<View<JobDefinition>> => {
    const view = await original.persist(() => job.view());
    return { ...view, shards: view.shards.filter(({ isDraft }) => !isDraft) };
  };
  const first = await look();
  const names = new Map(first.shards.map(({ id, name }) => [id, name]));
  const disk = diskIn((id) => shardPath(folder, names.get(id)!));
  for (const { id } of first.shards) {
    copies.set(id, await Copy.open(id, disk));
    await copies.get(id)!.catchUp(original);
  }
  // The cut is chosen only now, since a log can be read from a copy onwards but not backwards.
  const cut = await look();
  if (cut.job.revision !== first.job.revision) return undefined;
  for (const { id, name, sequence, hasHandover } of cut.shards) {
    const copy = copies.get(id)!;
    const handover = hasHandover ? await original.persist(() => handoverOf(job.pool, id)) : undefined;
    await copy.catchUp(original, sequence);
    if (copy.position.sequence !== sequence || (hasHandover && !handover)) return undefined;
    await copy.store.commit([{ key: LOG_POSITION_KEY, value: undefined }]);
    if (handover) await adopt(copy.store, name, handover);
  }
  return (await look()).job.revision === cut.job.revision ? cut : undefined;
}

export interface CheckIn {
  readonly folder: string;
  /** What the folder was made from. */
  readonly basis: View<JobDefinition>;
  /** One for each of the folder's shards. */
  readonly shards: readonly NewShard[];
  /** The worker that does this. */
  readonly holder: string;
}

/** Makes a state folder's shards the job's, all or nothing. False if the job has gone on since `basis`. */
export async function checkIn(job: ClusterJob, original: Original, plan: CheckIn): Promise<boolean> {
  const { folder, basis, shards, holder } = plan;
  const manifest = (await readManifest(folder))!;
  let generation: string | undefined;
  await original.persist(() => addDrafts(job.pool, job.id, holder, shards));
  for (const { id, name } of shards) {
    const store = await openLevelStore(shardPath(folder, name));
    const [snapshot, draft] = [store.snapshot(), new Draft(id, original)];
    try {
      generation ??= generationOf(store);
      // A store that has never committed has no page to end with.
      if ((await store.rows(Uint8Array.of(0), Uint8Array.of(0xff))).length === 0) continue;
      for await (const rows of snapshot.pages()) await draft.commit(rows);
    } finally {
      await snapshot.close();
      await store.close();
    }
  }
  // A stage is untried until a run commits, which in a cluster may happen on any host at any time from now on.
  const stages = manifest.stages.map(({ untried: _, ...stage }) => stage);
  const definition = { ...basis.job.definition, manifest: { ...manifest, stages }, generation };
  const drafts = shards.map(({ id }) => id);
  const succession = { job: basis.job, definition, code: codeOf(manifest), drafts, replaced: basis.shards };
  return original.persist(() => succeed(job.pool, succession));
}
