import { randomFillSync } from "node:crypto";
import { Texts } from "../../../formats/input/texts.js";
import { viewOf } from "../../../model/bytes.js";
import { invariant } from "../../../model/errors.js";
import type { ShardState } from "../../../model/shard-state.js";
import { digestInto, WORDS } from "./digest.js";
import { cellId, type Generation, type GenerationInfo, type Shape } from "./generation.js";
import { CELLS_PER_PAGE, idsPerPage, pageCount, Sealed, writePage } from "./sealed.js";
import { Table } from "./table.js";

const HEAD = "ids";
/** A full table takes 32 MiB, and a cell 4 KiB. */
const SHAPE: Shape = { tableIds: 1 << 20, cellIds: 256, fanIn: 8 };

export interface IdSetOptions {
  readonly horizonMs: number;
  readonly filterBytes: number;
  readonly shape?: Shape;
}

/** A sealed generation that is being made of others. They answer lookups until it is complete. */
interface Build {
  readonly output: GenerationInfo;
  readonly inputs: readonly number[];
  pagesWritten: number;
}

interface Head {
  readonly key: Int32Array;
  nextNumber: number;
  /** From the oldest to the newest. */
  generations: GenerationInfo[];
  builds: Build[];
  /** Generations that are gone, with how many of their cells are still stored. */
  readonly garbage: { readonly number: number; cells: number }[];
}

/**
 * The ids that a source has taken, for at least `horizonMs` and at most half as long again. A cell for each id would
 * cost microseconds, so it is a small log-structured tree of their digests.
 *
 * New ids go in a table in memory. A full table is sealed into buckets behind Bloom filters, and sealed generations
 * are merged, so that their number grows with the logarithm of the ids. None spans more than half the horizon, and
 * each expires whole. Sealing, merging and deleting are done a few cells at a time, in step with the ids that come.
 */
export class IdSet {
  readonly #state: ShardState;
  readonly #options: IdSetOptions;
  readonly #shape: Shape;
  readonly #head: Head;
  #generations: Generation[] = [];

  constructor(state: ShardState, options: IdSetOptions) {
    this.#state = state;
    this.#options = options;
    this.#shape = options.shape ?? SHAPE;
    const stored = structuredClone(state.get(HEAD)) as Head | undefined;
    const key = randomFillSync(new Int32Array(WORDS));
    this.#head = stored ?? { key, nextNumber: 0, generations: [], builds: [], garbage: [] };
    this.#use(this.#head.generations);
  }

  /** Adds `ids` from index `first` on, and returns the indexes of those that are new. An empty one is always new. */
  addAll(ids: Texts, first: number, nowMs: number): number[] {
    const digests = this.#digestsOf(ids, first);
    const seen = new Uint8Array(digests.length / WORDS);
    if (seen.length > 0) this.#add(digests, seen, nowMs);
    const fresh: number[] = [];
    for (let index = first, digest = 0; index < ids.length; index++) {
      if (ids.sizeOf(index) === 0 || !seen[digest++]) fresh.push(index);
    }
    return fresh;
  }

  has(id: string, nowMs: number): boolean {
    this.#expire(nowMs - this.#options.horizonMs);
    const [digests, seen] = [this.#digestsOf(Texts.of([id]), 0), new Uint8Array(1)];
    for (const generation of this.#generations.toReversed()) generation.markSeen(digests, seen);
    return seen[0] !== 0;
  }

  /** Of the ids that are not empty. */
  #digestsOf(ids: Texts, first: number): Int32Array {
    const view = viewOf(ids.bytes);
    const digests = new Int32Array((ids.length - first) * WORDS);
    let at = 0;
    for (let index = first; index < ids.length; index++) {
      if (ids.sizeOf(index) === 0) continue;
      digestInto(digests, at, view, ids.startOf(index), ids.endOf(index), this.#head.key);
      at += WORDS;
    }
    return digests.subarray(0, at);
  }

  #add(digests: Int32Array, seen: Uint8Array, nowMs: number): void {
    invariant(seen.length <= this.#shape.tableIds, "a batch of ids fits in a table");
    this.#expire(nowMs - this.#options.horizonMs);
    const table = this.#tableWithRoom(seen.length, nowMs);
    // Most duplicates are retries of recent records, so the newest generations go first.
    for (const generation of this.#generations.toReversed())
      if (generation !== table) generation.markSeen(digests, seen);
    table.addUnseen(digests, seen);
    table.info.lastMs = Math.max(table.info.lastMs, nowMs);

    // At twice the rate of arrival, each build ends well before its tier has the inputs of the next.
    const pages = Math.ceil((2 * seen.length) / idsPerPage(this.#shape));
    this.#collectGarbage(pages * CELLS_PER_PAGE * (this.#head.builds.length + 1));
    for (const build of this.#head.builds) this.#advance(build, pages);
    this.#state.set(HEAD, this.#head);
  }

  #tableWithRoom(count: number, nowMs: number): Table {
    const newest = this.#generations.at(-1);
    if (newest instanceof Table && !this.#buildOf(newest.info)) {
      const { info } = newest;
      if (info.count + count <= this.#shape.tableIds && this.#isShortSpan(info.firstMs, nowMs)) return newest;
      this.#startBuild([info]);
    }
    const info = { number: this.#head.nextNumber++, tier: 0, count: 0, firstMs: nowMs, lastMs: nowMs };
    this.#use([...this.#head.generations, info]);
    return this.#generations.at(-1) as Table;
  }

  #startBuild(inputs: readonly GenerationInfo[]): void {
    const output = {
      number: this.#head.nextNumber++,
      tier: inputs[0]!.tier + 1,
      count: inputs.reduce((total, { count }) => total + count, 0),
      firstMs: Math.min(...inputs.map(({ firstMs }) => firstMs)),
      lastMs: Math.max(...inputs.map(({ lastMs }) => lastMs)),
    };
    this.#head.builds = [...this.#head.builds, { output, inputs: inputs.map(({ number }) => number), pagesWritten: 0 }];
  }

  #advance(build: Build, pages: number): void {
    const head = this.#head;
    const inputs = this.#generations.filter(({ info }) => build.inputs.includes(info.number));
    const total = pageCount(this.#shape, build.output);
    for (const end = Math.min(total, build.pagesWritten + pages); build.pagesWritten < end; ) {
      writePage(this.#state, this.#shape, inputs, build.output, build.pagesWritten++);
    }
    if (build.pagesWritten < total) return;
    head.builds = head.builds.filter((other) => other !== build);
    // A table that was sent nothing but duplicates leaves nothing behind.
    const output = total > 0 ? [build.output] : [];
    this.#use(head.generations.toSpliced(this.#generations.indexOf(inputs[0]!), inputs.length, ...output));
    this.#startMerge();
  }

  /** Merges the oldest row of generations that are of one tier, not in use by a build, and close enough in time. */
  #startMerge(): void {
    const { generations } = this.#head;
    for (let end = this.#shape.fanIn; end <= generations.length; end++) {
      const row = generations.slice(end - this.#shape.fanIn, end);
      const { tier, firstMs } = row[0]!;
      const fits = (info: GenerationInfo): boolean =>
        info.tier === tier && this.#isShortSpan(firstMs, info.lastMs) && !this.#buildOf(info);
      if (tier > 0 && row.every(fits)) this.#startBuild(row);
    }
  }

  /** The inputs of a build go together, with as much of its output as has been written. */
  #expire(cutoffMs: number): void {
    const head = this.#head;
    const isKept = (info: GenerationInfo): boolean => (this.#buildOf(info)?.output ?? info).lastMs >= cutoffMs;
    if (head.generations.every(isKept)) return;
    this.#use(head.generations.filter(isKept));
    for (const { output, pagesWritten } of head.builds) {
      if (output.lastMs < cutoffMs) head.garbage.push({ number: output.number, cells: pagesWritten * CELLS_PER_PAGE });
    }
    head.builds = head.builds.filter(({ output }) => output.lastMs >= cutoffMs);
  }

  /** Makes these the generations. The newest get their filters kept first. */
  #use(infos: GenerationInfo[]): void {
    const [state, shape] = [this.#state, this.#shape];
    for (const info of this.#head.generations) {
      const cells = info.tier === 0 ? Table.cellCount(shape, info) : pageCount(shape, info) * CELLS_PER_PAGE;
      if (!infos.includes(info)) this.#head.garbage.push({ number: info.number, cells });
    }
    const open = new Map(this.#generations.map((generation) => [generation.info, generation]));
    this.#head.generations = infos;
    this.#generations = infos.map(
      (info) => open.get(info) ?? new (info.tier === 0 ? Table : Sealed)(state, shape, info),
    );
    let budgetBytes = this.#options.filterBytes;
    for (const generation of this.#generations.toReversed()) {
      if (generation instanceof Sealed) budgetBytes -= generation.keepFilters(budgetBytes);
    }
  }

  #collectGarbage(cells: number): void {
    const { garbage } = this.#head;
    for (let left = cells; left > 0 && garbage.length > 0; left--) {
      const oldest = garbage[0]!;
      if (oldest.cells > 0) this.#state.set(cellId(oldest.number, --oldest.cells), undefined);
      if (oldest.cells === 0) garbage.shift();
    }
  }

  #buildOf({ number }: GenerationInfo): Build | undefined {
    return this.#head.builds.find(({ inputs }) => inputs.includes(number));
  }

  #isShortSpan(firstMs: number, lastMs: number): boolean {
    return lastMs - firstMs <= this.#options.horizonMs / 2;
  }
}
