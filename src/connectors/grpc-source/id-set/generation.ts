import type { ShardState } from "../../../model/shard-state.js";
import { lostRow } from "../../../state/store.js";

/** How ids are grouped. It is part of the stored format, and differs from the default only in tests. */
export interface Shape {
  /** The most ids in a table. */
  readonly tableIds: number;
  /** Exactly, in a table's chunk; on average, in a sealed generation's bucket. */
  readonly cellIds: number;
  /** How many generations of one tier are merged into one of the next. */
  readonly fanIn: number;
}

/** What is stored about a generation beside its cells. */
export interface GenerationInfo {
  readonly number: number;
  /** 0 for a table, 1 for a sealed table, and one more with each merge. */
  readonly tier: number;
  count: number;
  /** The wall times at which its first and last ids came. */
  firstMs: number;
  lastMs: number;
}

/** The digests of the ids that came in one stretch of time. */
export interface Generation {
  readonly info: GenerationInfo;
  /** Sets `seen[i]` for each digest `i` that it holds. */
  markSeen(digests: Int32Array, seen: Uint8Array): void;
  /** Visits every digest that is in `part` of `parts` (see `partOf`), and perhaps others. */
  forEachNear(part: number, parts: number, visit: (digests: Int32Array, at: number) => void): void;
}

/** A generation's cells are numbered from 0, so they can be found and deleted with no seek. */
export function cellId(generation: number, index: number): string {
  return `ids/${generation}/${index}`;
}

export function readCell(state: ShardState, generation: number, index: number): Int32Array {
  const words = state.get(cellId(generation, index));
  if (words === undefined) throw lostRow(`part ${index} of generation ${generation} of a source's record ids`);
  return words as Int32Array;
}
