import { rm } from "node:fs/promises";
import { join } from "node:path";
import { Copy, type Original } from "../../cluster/commits/copy.js";
import { Draft } from "../../cluster/commits/draft.js";
import { liveWorker, type ShardEntry, type View } from "../../cluster/members/registry.js";
import { addDrafts, hold, letGo, type NewShard, succeed } from "../../cluster/postgres/shards.js";
import { type Move, rolesIn } from "../../reshard/move.js";
import { runMove } from "../../reshard/run-move.js";
import type { Handovers, MoveSite, ParentShard } from "../../reshard/site.js";
import { manifestAfter } from "../moves/plan-move.js";
import type { Undone } from "../moves/resharder.js";
import { type JobDefinition, newShardsOf, pinnedShards } from "./definition.js";
import { LoggedParent } from "./logged-parent.js";
import { diskIn } from "./worker-folder.js";
import type { Workplace } from "./workplace.js";

/** How many commits an heir may be behind its draft when the parents halt. */
const HEIR_LAG = 2;

/**
 * Makes a move through the database alone, so it does not matter where the parents run. The children are drafts, which
 * their future owners follow as they are filled. If this worker dies before the decision, its drafts and its hold on
 * the parents lapse with its lease. After the decision each shard goes on by itself.
 */
export async function moveInCluster(
  move: Move,
  workplace: Workplace,
  signal: AbortSignal,
): Promise<Undone | undefined> {
  const { job, worker, whereabouts, scratch } = workplace;
  const site = new ClusterSite(move, workplace, signal);
  try {
    await site.begin();
    await runMove(move, site.basis.job.definition.manifest.stages, site);
  } catch (cause) {
    // A worker that is leaving need not: its hold ends when it has gone.
    await job
      .original(signal)
      .persist(() => letGo(job.pool, worker))
      .catch(() => {});
    return { cause };
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
  await whereabouts.until(({ job }) => job.revision > site.basis.job.revision, signal).catch(() => {});
  return undefined;
}

class ClusterSite implements MoveSite {
  readonly basis: View<JobDefinition>;
  readonly #workplace: Workplace;
  readonly #signal: AbortSignal;
  readonly #original: Original;
  readonly #definition: JobDefinition;
  readonly #children: readonly NewShard[];
  readonly #drafts: Draft[] = [];
  readonly #parents: Copy[] = [];

  constructor(move: Move, workplace: Workplace, signal: AbortSignal) {
    const { view } = workplace.whereabouts;
    const manifest = { ...manifestAfter(move, view.job.definition.manifest), begun: true };
    const host = view.shards.find(({ pinnedTo }) => pinnedTo)?.pinnedTo;
    const { children } = rolesIn(move);
    this.basis = view;
    this.#workplace = workplace;
    this.#signal = signal;
    this.#original = workplace.job.original(signal);
    this.#definition = { ...view.job.definition, manifest };
    const shards = newShardsOf(manifest, pinnedShards(manifest, workplace.undertaking.topology), host);
    this.#children = shards.filter(({ name }) => children.includes(name));
  }

  begin(): Promise<void> {
    const { job, worker } = this.#workplace;
    return this.#original.persist(() => addDrafts(job.pool, job.id, worker, this.#children));
  }

  async create(child: string): Promise<Draft> {
    const draft = new Draft(this.#children.find(({ name }) => name === child)!.id, this.#original);
    this.#drafts.push(draft);
    return draft;
  }

  async follow(parent: string): Promise<ParentShard> {
    const { id } = this.#entryOf(parent);
    const disk = diskIn((shard) => join(this.#workplace.scratch, shard));
    const copy = await Copy.open(id, disk);
    this.#parents.push(copy);
    await copy.catchUp(this.#original).catch((error: unknown) => copy.store.close().then(() => Promise.reject(error)));
    return new LoggedParent(copy, this.#original, {
      heirsAreLevel: () => this.#heirsAreLevel(),
      halt: () => this.#halt(id),
    });
  }

  async decide(_: Move, handovers: Handovers): Promise<void> {
    const succession = {
      job: this.basis.job,
      definition: this.#definition,
      code: this.basis.job.code,
      drafts: this.#children.map(({ id }) => id),
      replaced: this.#parents.map(({ shard, position }) => ({ id: shard, sequence: position.sequence })),
      handovers: new Map(Array.from(handovers, ([name, handover]) => [this.#entryOf(name).id, handover])),
    };
    if (!(await this.#original.persist(() => succeed(this.#workplace.job.pool, succession)))) {
      throw new Error("the job changed before the move was decided");
    }
  }

  // Undoing is the caller's, and all that follows the decision is done by the shards' owners and the leader.
  async undo(): Promise<void> {}
  async start(): Promise<void> {}
  async adopt(): Promise<void> {}
  async finish(): Promise<void> {}

  #entryOf(shard: string): ShardEntry {
    return this.basis.shards.find(({ name, isDraft }) => name === shard && !isDraft)!;
  }

  async #heirsAreLevel(): Promise<boolean> {
    const { whereabouts } = this.#workplace;
    const { view } = whereabouts;
    const isLevel = this.#drafts.every(({ shard, position }) => {
      const entry = view.shards.find(({ id }) => id === shard);
      const copy = liveWorker(view, entry?.wanted)?.copies.get(shard);
      return position.sequence <= HEIR_LAG || (copy?.sequence ?? 0) >= position.sequence - HEIR_LAG;
    });
    if (!isLevel) await whereabouts.until((later) => later !== view, this.#signal);
    return isLevel;
  }

  async #halt(parent: string): Promise<void> {
    const { job, worker, whereabouts } = this.#workplace;
    await this.#original.persist(() => hold(job.pool, parent, worker));
    await whereabouts.until((view) => {
      const entry = view.shards.find(({ id }) => id === parent);
      return !entry || (entry.heldBy !== undefined && !liveWorker(view, entry.owner));
    }, this.#signal);
  }
}
