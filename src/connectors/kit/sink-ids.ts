import { randomBytes, randomInt } from "node:crypto";
import { MillraceError } from "../../model/errors.js";
import type { SinkContext } from "../../model/sink.js";

/** A stored piece of a batch. Every piece takes an id, and a batch has that of its last. */
export interface PiecePosition {
  /** 0 before the first piece. */
  readonly id: number;
  /** The id of the batch's first piece. */
  readonly firstId: number;
  /** When the batch was begun, by the wall clock. */
  readonly timeMs: number;
  /** No piece follows in the batch. False does not mean that one does. */
  readonly isLast: boolean;
}

export const NO_PIECE: PiecePosition = { id: 0, firstId: 0, timeMs: 0, isLast: true };

interface History {
  readonly firstName: string;
  readonly writerId: string;
  /** Ids that the job has leapt over, both ends excluded: first those before its start, then those between its runs. */
  readonly leaps: readonly (readonly [from: number, to: number])[];
  /** The user has let the destination be an empty one, for as long as this is the last id written. */
  readonly emptyAt: number;
}

const HISTORY = "history";
const NEW_OUTPUTS = "restore a backup with --new-outputs, and give the sink an empty destination";

/**
 * Gives out batch ids, and tells from a destination's last id whether it is as this job left it.
 *
 * Ids start from the wall clock in microseconds, and leap to it again in each run. So that one number also says which
 * job and run wrote it, and what is new is never below what another job, or a run that a restore undid, left behind.
 */
export class BatchIds {
  /** Random, and the same for the life of the sink's state. */
  readonly writerId: string;
  /** The destination goes on knowing a renamed sink by this. */
  readonly firstName: string;
  readonly #name: string;
  readonly #history: History;
  /** The destination has said that it holds everything up to here. */
  #written: number;
  /** No later batch has been offered to the destination, by this run or an earlier one. */
  #offered: number;

  constructor({ name, stored, restoration, losesBatches, state }: SinkContext) {
    this.#name = name;
    const written = (stored?.written as PiecePosition | undefined)?.id ?? 0;
    this.#written = losesBatches ? 0 : written;
    this.#offered = (stored?.committed as PiecePosition | undefined)?.id ?? 0;
    this.#history = this.#leap(state.get(HISTORY) as History | undefined, written, restoration?.outputs === "new");
    state.set(HISTORY, this.#history);
    this.writerId = this.#history.writerId;
    this.firstName = this.#history.firstName;
  }

  after(id: number): number {
    return Math.max(id + 1, this.#history.leaps.at(-1)![1]);
  }

  offer(id: number): void {
    this.#offered = Math.max(this.#offered, id);
  }

  confirm(id: number): void {
    this.#written = id;
  }

  /** Takes a destination's last id as a store may give it, and returns it as a number: 0 for none. */
  checked(stored: unknown): number {
    const id = this.#parse(stored);
    const { leaps, emptyAt } = this.#history;
    const leap = leaps.find(([from, to]) => from < id && id < to);
    const has = `has batch ${id}`;
    if (leap?.[0] === 0 || (id > this.#offered && this.#offered === 0)) {
      const wayOut = "Resume that job with its --state; or start over with a new state folder and an empty destination";
      throw this.#refusal(`${has}, which this job did not write`, wayOut);
    }
    if (leap || id > this.#offered) {
      const problem = `is ahead of this job's state: it ${has}, and the state ends at ${leap?.[0] ?? this.#offered}`;
      throw this.#refusal(problem, `Run the job on its latest state, and no other job there; or ${NEW_OUTPUTS}`);
    }
    if (id < this.#written && !(id === 0 && this.#written === emptyAt)) {
      const problem = `${id === 0 ? "has no batch" : `ends at batch ${id}`}, and had taken batch ${this.#written}`;
      throw this.#refusal(`${problem}: it is another one, or has lost data`, `Put that right; or ${NEW_OUTPUTS}`);
    }
    return id;
  }

  #leap(before: History | undefined, written: number, mayBeEmpty: boolean): History {
    const leaps = before?.leaps.filter(([from, to]) => from < this.#offered && (from === 0 || to > written)) ?? [];
    const to = Math.max(Date.now() * 1000 + randomInt(1000), this.#offered + 1);
    const emptyAt = mayBeEmpty ? this.#written : (before?.emptyAt ?? 0);
    const { firstName = this.#name, writerId = randomBytes(8).toString("hex") } = before ?? {};
    return { firstName, writerId, leaps: [...leaps, [this.#offered, to]], emptyAt };
  }

  #parse(stored: unknown): number {
    const isSpelt = typeof stored === "bigint" || (typeof stored === "string" && /^\d+$/.test(stored));
    const id = isSpelt ? Number(stored) : (stored ?? 0);
    if (typeof id === "number" && Number.isSafeInteger(id) && id >= 0) return id;
    const shown = typeof stored === "object" ? "an object" : `the ${typeof stored} ${JSON.stringify(String(stored))}`;
    throw this.#refusal(`gives ${shown} as its last batch id`, "Give the id as it was stored, or undefined for none");
  }

  #refusal(problem: string, wayOut: string): MillraceError {
    const destination = `the destination of the sink ${JSON.stringify(this.#name)}`;
    return new MillraceError("FIX_OUTPUT", `${destination} ${problem}. ${wayOut}`);
  }
}
