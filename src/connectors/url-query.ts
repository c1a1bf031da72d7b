import { misuse } from "../model/options.js";
import { maskUrl } from "./kit/secrets.js";
import type { StartingPoint } from "./kit/starting-point.js";

/** With its offset, since no time is read in the machine's zone. A `+` in a query arrives as a space. */
const INSTANT = /^(\d{4}-\d\d-\d\d)(T\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[-+ ]\d\d:\d\d))?$/;

/** The parameters of a connector's URL on the command line. Values are checked by the options that they become. */
export class UrlQuery {
  readonly #shown: string;
  readonly #parameters: URLSearchParams;

  constructor(url: string, names: readonly string[]) {
    this.#shown = maskUrl(url);
    this.#parameters = new URLSearchParams(/\?(.*)/s.exec(url)?.[1]);
    for (const name of this.#parameters.keys()) {
      if (!names.includes(name))
        throw misuse(this.#shown, `there is no parameter "${name}"; they are ${names.join(", ")}`);
      if (this.#parameters.getAll(name).length > 1) throw misuse(this.#shown, `"${name}" is given twice`);
    }
  }

  text<Text extends string = string>(name: string): Text | undefined {
    return (this.#parameters.get(name) ?? undefined) as Text | undefined;
  }

  number(name: string): number | undefined {
    const text = this.text(name);
    if (text === undefined) return undefined;
    return /^\d+$/.test(text) ? Number(text) : Number.NaN;
  }

  flag(name: string): boolean {
    const text = this.text(name) ?? "false";
    if (text !== "true" && text !== "false") throw misuse(this.#shown, `"${name}" must be true or false`);
    return text === "true";
  }

  startingPoint(name: string): StartingPoint | undefined {
    const text = this.text(name);
    if (text === undefined || text === "earliest" || text === "latest") return text;
    const [, day] = INSTANT.exec(text) ?? [];
    const time = Date.parse(text.replace(" ", "+"));
    // `Date` would take February 30 for a day in March.
    if (day && !Number.isNaN(time) && new Date(day).toISOString().startsWith(day)) return { time };
    throw misuse(this.#shown, `"${name}" must be earliest, latest, or a time such as 2026-03-01T00:00:00Z`);
  }
}
