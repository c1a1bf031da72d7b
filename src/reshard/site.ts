import type { Row, RowChange, Store } from "../state/store.js";
import type { Move } from "./move.js";

/** All that a move needs to know of a stage. A topology's stages will do, and so will a manifest's. */
export interface MovedStage {
  readonly name: string;
  readonly kind: "source" | "computation" | "sink";
}

/** For each bystander, what it needs to adopt the new layout: see `adopt`. */
export type Handovers = ReadonlyMap<string, Uint8Array>;

/**
 * Where a move takes place: a state folder and its processes, or the simulator. `runMove` calls the methods in this
 * order. After a crash, call `finishMove` if a decision is stored, and otherwise delete any store that the sharding
 * does not name. Nothing else may change the job meanwhile: no other move, upgrade or backup.
 */
export interface MoveSite {
  /** Makes an empty store. The move only writes to it, so it may be open already where the child will run. */
  create(child: string): Promise<Pick<Store, "commit">>;
  /** A `LocalParent`, or a stand-in for one in another process. */
  follow(parent: string): Promise<ParentShard>;
  /** In place of all that follows, after a failure: deletes the children, and starts the parents that were halted. */
  undo(move: Move): Promise<void>;
  /** The commit point: stores `move.after` as the job's sharding, with the handovers, all or nothing. */
  decide(move: Move, handovers: Handovers): Promise<void>;
  /** Runs a child, if the job is running. */
  start(child: string, move: Move): Promise<void>;
  /** Halts a bystander if it is running, calls `adopt` on its store, and runs it again under the new layout. */
  adopt(bystander: string, handover: Uint8Array, move: Move): Promise<void>;
  /** Deletes the parents' stores, and forgets the decision. */
  finish(move: Move): Promise<void>;
}

/** A parent, as a move reads it. All that goes in and out is plain data, and one call is made at a time. */
export interface ParentShard {
  /** The next of the changes that take an empty store to the parent's cells, and then keep it there. */
  read(): Promise<CellChanges>;
  /** Resolves once the parent has made its last commit. One more `read` then brings all that is left. */
  halt(): Promise<void>;
  /** Precondition: it is halted. */
  get(keys: readonly Uint8Array[]): Promise<(Uint8Array | undefined)[]>;
  /** The first rows with `from <= key < to`; none only if there are none. Precondition: it is halted. */
  rows(from: Uint8Array, to: Uint8Array): Promise<Row[]>;
  /** Lets the parent commit freely again. It is called whatever becomes of the move. */
  close(): Promise<void>;
}

export interface CellChanges {
  /** To be applied in order. */
  readonly changes: readonly RowChange[];
  /** Every cell has been passed, so only what is committed from now on is still to come. */
  readonly isScanned: boolean;
}
