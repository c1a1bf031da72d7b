import type { Trouble } from "../../model/trouble.js";
import type { Clock } from "../clock.js";
import { excerpt } from "./excerpt.js";

/** What a connector has told of its system's failures. */
export class Troubles {
  present: Trouble | undefined;
  last: Trouble | undefined;
  readonly #clock: Clock;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  readonly note = (message: string | undefined): void => {
    if (message === undefined) this.present = undefined;
    else this.last = this.present = { sinceMs: this.present?.sinceMs ?? this.#clock.now(), message: excerpt(message) };
  };
}
