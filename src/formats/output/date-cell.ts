import { dateText } from "./json-text.js";
import { Snippet } from "./line-buffer.js";

/** A column's last date, spelt out. Windows close together, so row after row has the same start and end. */
export class DateCell {
  readonly #quote: string;
  #time = Number.NaN;
  #spelt = new Snippet("");

  constructor(quote: '"' | "") {
    this.#quote = quote;
  }

  spell(date: Date): Snippet {
    const time = date.getTime();
    if (time !== this.#time) {
      this.#time = time;
      this.#spelt = new Snippet(this.#quote + dateText(date) + this.#quote);
    }
    return this.#spelt;
  }
}
