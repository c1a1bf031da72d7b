import type { RowChange } from "../state/store.js";

/** What a turn comes to: first what to store, then what to send and acknowledge. */
export interface Turn {
  readonly changes: RowChange[];
  /** To be run once `changes` are synced, and not before. */
  readonly afterCommit: (() => void)[];
}
