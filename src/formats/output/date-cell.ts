import { dateText } from "./json-text.js";

/** A column's last date, spelt out. Windows close together, so row after row has the same start and end. */
export class DateCell {
  readonly #quote: string;
  #time = Number.NaN;
  #bytes = Buffer.alloc(0);

  constructor(quote: '"' | "") {
    this.#quote = quote;
  }

  spell(date: Date): Uint8Array {
    const time = date.getTime();
    if (time !== this.#time) {
      this.#time = time;
      this.#bytes = Buffer.from(this.#quote + dateText(date) + this.#quote, "latin1");
    }
    return this.#bytes;
  }
}
