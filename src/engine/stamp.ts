import type { Origin, TimerCause } from "../timers/timers.js";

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

/** What a handler is being run for. */
export class Cause implements TimerCause {
  stamp = new Stamp();
  isTimer = false;

  get due(): number {
    return this.stamp.due;
  }

  origin(): Origin {
    return [this.stamp.partition, this.stamp.position, this.stamp.branch];
  }
}

/** Takes one record. The value is the receiver's to keep or change. */
export type Emit = (key: string, value: unknown, stamp: Stamp) => void;

/** The branch of a record's `index`th child. Children sort in order, and before their parent's next sibling. */
export function childBranch(parent: string, index: number): string {
  return parent + (index < 0x7f ? String.fromCharCode(index) : `\x7f${index.toString(36).padStart(8, "0")}`);
}

const AGAIN = "\x7f\x7f";
const ROUND_DIGITS = 8;

/**
 * The branch of a timer. One that fires at its cause's instant sorts after what the cause produced. One that sets
 * itself again for the same instant, to do long work in steps, counts its rounds, so that its branch does not grow.
 */
export function timerBranch(parent: string, key: string, tag: string): string {
  const own = `\x7f~${key}\0${tag}\0`;
  if (parent === "") return own;
  const stem = parent.slice(0, -ROUND_DIGITS);
  if (stem.endsWith(own + AGAIN)) return stem + spellRound(Number.parseInt(parent.slice(-ROUND_DIGITS), 36) + 1);
  return parent.endsWith(own) ? parent + AGAIN + spellRound(1) : parent + own;
}

function spellRound(round: number): string {
  return round.toString(36).padStart(ROUND_DIGITS, "0");
}
