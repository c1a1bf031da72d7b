import type { MoveHost } from "../../cluster/move-host.js";
import { type Placement, placeAfter } from "../../cluster/placement.js";
import type { Supervisor } from "../../cluster/supervisor.js";
import type { Sharding } from "../../engine/sharding.js";
import type { Move } from "../../reshard/move.js";
import type { Handovers } from "../../reshard/site.js";
import type { Crew, Share } from "./crew.js";

/** A supervisor's workers as a move sees them. It hires and retires workers as the shards come and go. */
export class WorkerCrew implements Crew {
  supervisor!: Supervisor;
  readonly #nodesShare: boolean;
  #sharding: Sharding;
  #handovers: Handovers = new Map();
  /** Where the shards go if the move that is under way is made. */
  #planned: Placement = [];

  constructor(sharding: Sharding, nodesShare: boolean) {
    this.#sharding = sharding;
    this.#nodesShare = nodesShare;
  }

  /** What a worker with these shards must be told now. */
  shareOf(shards: readonly string[]): Share {
    const handovers = new Map([...this.#handovers].filter(([shard]) => shards.includes(shard)));
    return { sharding: this.#sharding, shards, handovers };
  }

  check(move: Move): void {
    placeAfter(move, this.#placement, this.#nodesShare);
  }

  async enlist(move: Move): Promise<(shard: string) => MoveHost> {
    const before = this.#placement;
    const after = placeAfter(move, before, this.#nodesShare);
    this.#planned = after;
    await this.supervisor.running;
    // First, so that a move which they refuse starts no process.
    await this.#begin(0);
    this.supervisor.hire(after.length);
    await this.#begin(before.length);
    const { workers } = this.supervisor;
    return (shard) => workers.find((_, n) => before[n]?.includes(shard) || after[n]!.includes(shard))!.moves;
  }

  freeze(): void {
    this.supervisor.suspendRestarts();
  }

  async settle(sharding: Sharding, handovers: Handovers): Promise<void> {
    const placement = sharding.version === this.#sharding.version ? this.#placement : this.#planned;
    this.#sharding = sharding;
    this.#handovers = handovers;
    await this.supervisor.reassign(placement);
    this.#handovers = new Map();
  }

  pidOf(shard: string): number | undefined {
    return this.supervisor.workers.find(({ shards }) => shards.includes(shard))?.pid;
  }

  get #placement(): Placement {
    return this.supervisor.workers.map(({ shards }) => shards);
  }

  async #begin(firstWorker: number): Promise<void> {
    for (const worker of this.supervisor.workers.slice(firstWorker)) await worker.moves.begin();
  }
}
