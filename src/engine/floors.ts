import { slotOf } from "../state/slots.js";
import type { Floor } from "./head.js";
import { holdsSlot } from "./sharding.js";

/**
 * A merged shard goes on from the slowest of its parents, so that no record which was on time becomes late. The keys
 * of a parent that was ahead keep its watermarks as floors until the shard has passed them, so that none sees time go back.
 */
export class Floors {
  all: readonly Floor[];

  constructor(floors: readonly Floor[]) {
    this.all = floors;
  }

  /** The earliest that a record for the key can be due, given the stage's input watermark. */
  inputOf(key: string, watermark: number): number {
    return this.all.length === 0 ? watermark : this.#highest(key, "input", watermark);
  }

  /** The watermark that the key's handlers see, given the stage's. */
  clockOf(key: string, watermark: number): number {
    return this.all.length === 0 ? watermark : this.#highest(key, "clock", watermark);
  }

  dropPassed(input: number, clock: number): void {
    if (this.all.length > 0) this.all = floorsAbove(this.all, input, clock);
  }

  #highest(key: string, which: "input" | "clock", watermark: number): number {
    const slot = slotOf(key);
    let highest = watermark;
    for (const floor of this.all) if (floor[which] > highest && holdsSlot(floor, slot)) highest = floor[which];
    return highest;
  }
}

export function floorsAbove(floors: readonly Floor[], input: number, clock: number): Floor[] {
  return floors.filter((floor) => floor.input > input || floor.clock > clock);
}
