/**
 * A record's place in time. One stamp is reused for each of a stage's records in turn, so whoever is handed it
 * copies what it wants to keep.
 *
 * (due, partition, position, branch) orders records the same way in every run and layout. The last three are
 * the origin: the source record or timer that the record comes from, and which of its descendants it is.
 */
export class Stamp {
  timestamp = 0;
  /** Invariant: due >= timestamp. */
  due = 0;
  partition = "";
  position = 0;
  branch = "";
}

/** Takes one record. The value is the receiver's to keep or change. */
export type Emit = (key: string, value: unknown, stamp: Stamp) => void;

/** The branch of a record's `index`th child. Children sort in order, and before their parent's next sibling. */
export function childBranch(parent: string, index: number): string {
  return parent + (index < 0x7f ? String.fromCharCode(index) : `\x7f${index.toString(36).padStart(8, "0")}`);
}
