import { type MoveHost, packChanges, unpackChanges } from "../../cluster/move-host.js";
import { type Move, rolesIn } from "../../reshard/move.js";
import { runMove } from "../../reshard/run-move.js";
import type { Handovers, MoveSite, ParentShard } from "../../reshard/site.js";
import { stateFailure } from "../../state/level/failures.js";
import type { HeldFolder } from "../folder/state-folder.js";
import type { Crew } from "./crew.js";
import { requireRoom } from "./disk-room.js";
import { eraseMove, recordHandovers, recordMove } from "./move-record.js";
import { manifestAfter } from "./plan-move.js";
import type { Undone } from "./resharder.js";

/**
 * Makes a move in a state folder, or undoes it if it fails or `signal` aborts before the decision. If this throws, the
 * job cannot go on, and its next run recovers as after a crash.
 */
export async function moveInFolder(
  move: Move,
  folder: HeldFolder,
  crew: Crew,
  signal?: AbortSignal,
): Promise<Undone | undefined> {
  const site = new FolderSite(folder, crew, signal);
  try {
    await site.begin(move);
    await runMove(move, folder.manifest.stages, site);
    return undefined;
  } catch (cause) {
    if (site.isUndone) return { cause };
    throw stateFailure(folder.path, cause);
  }
}

class FolderSite implements MoveSite {
  isUndone = false;
  readonly #folder: HeldFolder;
  readonly #crew: Crew;
  readonly #signal: AbortSignal | undefined;
  #hostOf!: (shard: string) => MoveHost;
  #isFrozen = false;
  /** Each process starts its children and adopts its handovers in one step. */
  #settled: Promise<void> | undefined;

  constructor(folder: HeldFolder, crew: Crew, signal: AbortSignal | undefined) {
    this.#folder = folder;
    this.#crew = crew;
    this.#signal = signal;
  }

  async begin(move: Move): Promise<void> {
    try {
      await requireRoom(this.#folder.path, rolesIn(move).parents);
      this.#hostOf = await this.#crew.enlist(move);
      await recordMove(this.#folder.path, move);
    } catch (error) {
      await this.undo(move);
      throw error;
    }
  }

  async create(child: string): ReturnType<MoveSite["create"]> {
    const host = this.#hostOf(child);
    await host.create(child);
    return { commit: (changes) => host.commit(child, packChanges(changes)) };
  }

  async follow(parent: string): Promise<ParentShard> {
    const host = this.#hostOf(parent);
    await host.follow(parent);
    return {
      read: async () => {
        this.#signal?.throwIfAborted();
        const { changes, isScanned } = await host.read(parent);
        return { changes: unpackChanges(changes), isScanned };
      },
      halt: () => {
        if (!this.#isFrozen) this.#crew.freeze();
        this.#isFrozen = true;
        return host.halt(parent);
      },
      get: (keys) => host.get(parent, keys),
      rows: (from, to) => host.rows(parent, from, to),
      close: () => host.unfollow(parent),
    };
  }

  async undo(move: Move): Promise<void> {
    await this.#crew.settle(move.before, new Map());
    await eraseMove(this.#folder.path, rolesIn(move).children);
    this.isUndone = true;
  }

  async decide(move: Move, handovers: Handovers): Promise<void> {
    await recordHandovers(this.#folder.path, handovers);
    await this.#folder.rewrite(manifestAfter(move, this.#folder.manifest));
    this.#settled = this.#crew.settle(move.after, handovers);
  }

  start(): Promise<void> {
    return this.#settled!;
  }

  adopt(): Promise<void> {
    return this.#settled!;
  }

  finish(move: Move): Promise<void> {
    return eraseMove(this.#folder.path, rolesIn(move).parents);
  }
}
