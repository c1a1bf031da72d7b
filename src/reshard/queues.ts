import type { Partials } from "../engine/partials.js";
import { holdsPartials, isTableChange } from "../engine/waiting-entry.js";
import { Decoder } from "../state/codec/decoder.js";
import { Encoder } from "../state/codec/encoder.js";
import { ID_COUNT, type QueueEntry } from "../timers/durable-queue.js";
import type { Child } from "./child.js";
import { dividePartials, indexOfOwner } from "./routes.js";

/** How many of an entry's elements it is sorted by, in the queues of both timers and records. */
const SORTING_WIDTH = 4;

/** A child's part of a parent's run. It is a run of its own there. */
interface Piece {
  readonly child: Child;
  readonly id: number;
  readonly entries: number;
}

interface Run {
  /** How many of its first entries the parent has run. */
  taken: number;
  /** It has changes to a broadcast table, which only the children with this parent as their donor are given. */
  hasChanges: boolean;
  pieces: Piece[];
}

/** A child's queue. Its ids are dense, as a `DurableQueue` needs them. */
class ChildQueue {
  idCount = 0;
  entries = 0;
  readonly freeIds: number[] = [];
}

/**
 * Moves one queue of timers or waiting records from all parents to all children. A run is divided by key as soon as
 * its body is seen, as if none of it had been taken. That leaves for the pause only the few that are partly taken.
 */
export class QueueTransfer {
  readonly stage: string;
  readonly #name: string;
  readonly #holdsRecords: boolean;
  /** By parent, and then by id. */
  readonly #runs = new Map<string, Map<string, Run>>();
  readonly #children = new Map<Child, ChildQueue>();

  constructor(stage: string, queue: string) {
    this.stage = stage;
    this.#name = `${stage}/${queue}`;
    this.#holdsRecords = queue === "waiting";
  }

  get bodyTable(): string {
    return `${this.#name}-runs`;
  }

  noteHeader(parent: string, id: string, header: unknown): void {
    if (id === ID_COUNT) return;
    const run = this.#runOf(parent, id);
    run.taken = (header as [taken: number] | undefined)?.[0] ?? 0;
  }

  noteBody(parent: string, id: string, body: unknown, children: readonly Child[]): void {
    this.#divide(this.#runOf(parent, id), body as Uint8Array | undefined, children, 0, []);
  }

  /** The runs that `noteBody` could not divide for good. Precondition: every change of the parent has been noted. */
  unsettled(parent: string): string[] {
    const runs = [...(this.#runs.get(parent) ?? [])];
    return runs.filter(([, { taken, hasChanges }]) => taken > 0 || hasChanges).map(([id]) => id);
  }

  settle(parent: string, id: string, body: unknown, children: readonly Child[], donees: readonly Child[]): void {
    const run = this.#runOf(parent, id);
    this.#divide(run, body as Uint8Array, children, run.taken, donees);
  }

  entriesOf(child: Child): number {
    return this.#children.get(child)?.entries ?? 0;
  }

  finish(): void {
    for (const [child, { idCount }] of this.#children) child.setCell(`${this.#name}-heads`, ID_COUNT, idCount);
  }

  #runOf(parent: string, id: string): Run {
    const runs = this.#runs.get(parent) ?? new Map<string, Run>();
    const run = runs.get(id) ?? { taken: 0, hasChanges: false, pieces: [] };
    this.#runs.set(parent, runs.set(id, run));
    return run;
  }

  #divide(
    run: Run,
    body: Uint8Array | undefined,
    children: readonly Child[],
    skip: number,
    donees: readonly Child[],
  ): void {
    for (const piece of run.pieces) this.#remove(piece);
    run.hasChanges = false;
    const shares = children.map((): QueueEntry[] => []);
    const decoder = new Decoder(body ?? new Uint8Array());
    for (let index = 0; !decoder.done; index++) {
      const entry = decoder.read() as QueueEntry;
      if (index < skip) continue;
      if (!this.#holdsRecords) shares[indexOfOwner(entry[2] as string, children)]!.push(entry);
      else if (isTableChange(entry)) {
        run.hasChanges = true;
        for (const donee of donees) shares[children.indexOf(donee)]!.push(entry);
      } else if (holdsPartials(entry)) {
        const [due, origin, group, branch, key, recordCount, byKey] = entry;
        for (const [at, piece] of dividePartials({ group, due, recordCount, byKey } as Partials, children)) {
          shares[at]!.push([due, origin, group, branch, key, piece.recordCount, piece.byKey]);
        }
      } else shares[indexOfOwner(entry[4] as string, children)]!.push(entry);
    }
    run.pieces = shares.flatMap((entries, index) => (entries.length > 0 ? this.#add(children[index]!, entries) : []));
  }

  #add(child: Child, entries: readonly QueueEntry[]): Piece {
    const queue = this.#children.get(child) ?? new ChildQueue();
    this.#children.set(child, queue);
    const id = queue.freeIds.pop() ?? queue.idCount++;
    queue.entries += entries.length;
    const encoder = new Encoder();
    for (const entry of entries) encoder.write(entry);
    this.#write(child, id, [0, entries[0]!.slice(0, SORTING_WIDTH)], new Uint8Array(encoder.take()));
    return { child, id, entries: entries.length };
  }

  #remove({ child, id, entries }: Piece): void {
    const queue = this.#children.get(child)!;
    queue.freeIds.push(id);
    queue.entries -= entries;
    this.#write(child, id, undefined, undefined);
  }

  #write(child: Child, id: number, header: unknown, body: Uint8Array | undefined): void {
    child.setCell(`${this.#name}-heads`, String(id), header);
    child.setCell(this.bodyTable, String(id), body);
  }
}
