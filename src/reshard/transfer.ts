import { type Head, headRow, type StageHead } from "../engine/head.js";
import { holdsSlot, nodeOfShard, type ShardRange } from "../engine/sharding.js";
import { encodeValue } from "../state/codec/encoder.js";
import { RESTORATION_KEY } from "../state/row-keys.js";
import type { Store } from "../state/store.js";
import { handoverFor, moveBatches } from "./batches.js";
import { inheritCalls } from "./calls.js";
import { Cells } from "./cells.js";
import { Child, sizeOfChange } from "./child.js";
import { HaltedParent } from "./halted-parent.js";
import { LastCells } from "./last-cells.js";
import { type Move, rolesIn } from "./move.js";
import { counterpartsOf, type Routes } from "./routes.js";
import type { Handovers, MovedStage, ParentShard } from "./site.js";
import { computationHead, donorOf, inheritSource, sharedOut } from "./stage-heads.js";

/** The copy has caught up when a round brings less than this, or else after so many more rounds. */
const CAUGHT_UP_BYTES = 1 << 20;
const MAX_CATCH_UP_ROUNDS = 8;

interface Parent {
  readonly range: ShardRange;
  readonly shard: ParentShard;
  readonly children: readonly Child[];
}

/** Fills a move's children from its parents. It reads the parents, and changes nothing but the children's stores. */
export class Transfer {
  readonly #move: Move;
  readonly #stages: readonly MovedStage[];
  readonly #children: readonly Child[];
  readonly #parents: readonly Parent[];
  readonly #cells = new Cells();

  constructor(
    move: Move,
    stages: readonly MovedStage[],
    parents: ReadonlyMap<string, ParentShard>,
    stores: ReadonlyMap<string, Pick<Store, "commit">>,
  ) {
    const { before, after } = move;
    const rangeOf = (shard: string): ShardRange =>
      (nodeOfShard(before, shard) ?? nodeOfShard(after, shard))!.shards.find(({ name }) => name === shard)!;
    this.#move = move;
    this.#stages = stages;
    this.#children = Array.from(
      stores,
      ([name, store]) => new Child(rangeOf(name), counterpartsOf(name, after, before), store),
    );
    this.#parents = Array.from(parents, ([name, shard]) => ({
      range: rangeOf(name),
      shard,
      children: this.#children.filter((child) => child.parents.some((parent) => parent.name === name)),
    }));
  }

  /** Brings the children close behind the parents, which may be running. */
  async copy(): Promise<void> {
    while (!(await this.#readEach()).isScanned);
    for (let round = 0; round < MAX_CATCH_UP_ROUNDS; round++) {
      await Promise.all(this.#children.map((child) => child.commit()));
      const { isScanned, sizeBytes } = await this.#readEach();
      if (isScanned && sizeBytes < CAUGHT_UP_BYTES) return;
    }
  }

  /** Completes the children once the parents have halted. It is the pause, so it must not grow with the state. */
  async handOver(): Promise<Handovers> {
    await this.#readEach();
    const halted = await Promise.all(this.#parents.map(({ range, shard }) => HaltedParent.open(range, shard)));
    const parentsOf = (child: Child): HaltedParent[] =>
      child.parents.map(({ name }) => halted.find(({ range }) => range.name === name)!);
    const named = (kind: MovedStage["kind"]): string[] =>
      this.#stages.flatMap((stage) => (stage.kind === kind ? stage.name : []));
    const donorsOf = (child: Child): Map<string, string> =>
      new Map(named("computation").map((stage) => [stage, donorOf(stage, parentsOf(child)).range.name]));
    const donors = new Map(this.#children.map((child) => [child.name, donorsOf(child)]));
    const routes: Routes = { move: this.#move, sinks: named("sink"), donors };

    const lastCells = new LastCells(this.#cells, donors);
    for (const [index, parent] of halted.entries()) await lastCells.move(parent, this.#parents[index]!.children);
    for (const queue of this.#cells.queues.values()) queue.finish();
    await moveBatches(halted, this.#children, routes);
    for (const child of this.#children) this.#writeHead(child, parentsOf(child));
    await Promise.all(this.#children.map((child) => child.commit()));
    const handovers = new Map<string, Uint8Array>();
    for (const name of rolesIn(this.#move).bystanders)
      handovers.set(name, encodeValue(await handoverFor(name, halted, routes)));
    return handovers;
  }

  /** Resolves once nothing is being written. */
  async rest(): Promise<void> {
    await Promise.all(this.#children.map((child) => child.rest()));
  }

  async #readEach(): Promise<{ isScanned: boolean; sizeBytes: number }> {
    const round = { isScanned: true, sizeBytes: 0 };
    for (const { range, shard, children } of this.#parents) {
      const { changes, isScanned } = await shard.read();
      for (const change of changes) {
        this.#cells.move(change, range, children);
        round.sizeBytes += sizeOfChange(change);
      }
      round.isScanned &&= isScanned;
      for (const child of children) await child.commitIfFull();
    }
    return round;
  }

  #writeHead(child: Child, parents: readonly HaltedParent[]): void {
    // The first parent's epoch tells a sink whether a run has committed since the last restore.
    const { restoration, head: first } = parents[0]!;
    const head: Head = {
      commit: 1,
      epoch: first.epoch,
      layoutVersion: this.#move.after.version,
      journal: { first: 0, next: 0 },
      stages: this.#stages.flatMap((stage) => this.#inheritStage(child, stage, parents) ?? []),
      outboxes: child.outboxes.heads,
      inboxes: [],
    };
    child.change({ key: RESTORATION_KEY, value: restoration });
    child.change(headRow(head));
  }

  /** Undefined for a stage that does not run on the child, or has never run. */
  #inheritStage(child: Child, { name, kind }: MovedStage, parents: readonly HaltedParent[]): StageHead | undefined {
    if (!parents.some(({ head }) => head.stages.some((stage) => stage.name === name))) return undefined;
    const kept = (part: string): Map<string, unknown>[] =>
      parents.map(({ range }) => this.#cells.kept(range.name, `${name}/${part}`));
    if (kind === "sink") return holdsSlot(child, 0) ? sharedOut(child, name, parents.slice(0, 1)) : undefined;
    if (kind === "source") return inheritSource(child, name, parents, kept("partitions"));
    inheritCalls(child, name, kept("calls"), this.#cells.queues.get(`${name}/waiting`)?.entriesOf(child) ?? 0);
    return computationHead(child, name, parents);
  }
}
