import type { Consumer, PlaceOffset } from "./client.js";
import { nameOf } from "./fetcher.js";

const MIRROR_EVERY_MS = 1000;

/** Copies committed offsets to a consumer group, for lag monitors. Nothing reads them back. */
export class Mirror {
  readonly #consumer: Consumer;
  readonly #offsets = new Map<string, PlaceOffset>();
  readonly #timer = setInterval(() => this.#flush(), MIRROR_EVERY_MS).unref();
  #isStale = false;

  constructor(consumer: Consumer) {
    this.#consumer = consumer;
  }

  note(committed: PlaceOffset): void {
    this.#offsets.set(nameOf(committed), committed);
    this.#isStale = true;
  }

  /** The last copy was not taken. */
  repeat(): void {
    this.#isStale = true;
  }

  close(): void {
    clearInterval(this.#timer);
    this.#flush();
  }

  /** All of them each time, so that a quiet partition's offset does not expire. */
  #flush(): void {
    if (this.#isStale) this.#consumer.mirror([...this.#offsets.values()]);
    this.#isStale = false;
  }
}
