const MOST_ITEMS = 2048;
/** Of items that are text or bytes. */
const MOST_BYTES = 256 << 10;

export interface Gathered {
  readonly items: unknown[];
  /** The iterable has nothing more at hand. */
  readonly caughtUp: boolean;
}

/** Takes an iterable's items in the background and gives them in batches. None waits for a batch to fill. */
export class Gatherer {
  readonly #source: AsyncIterable<unknown> | Iterable<unknown>;
  readonly #signal: AbortSignal;
  #items: unknown[] = [];
  #sizeBytes = 0;
  #ending: { readonly error?: unknown } | undefined;
  #isClosed = false;
  #hasSaidQuiet = false;
  #onItem: (() => void) | undefined;
  #onRoom: (() => void) | undefined;

  constructor(source: AsyncIterable<unknown> | Iterable<unknown>, signal: AbortSignal) {
    this.#source = source;
    this.#signal = signal;
    signal.addEventListener("abort", this.close);
    void this.#pump();
    if (signal.aborted) this.close();
  }

  /** Undefined at the end. What the iterable threw is thrown after the items that came before it. */
  async next(): Promise<Gathered | undefined> {
    if (this.#hasSaidQuiet && this.#items.length === 0 && !this.#ending) {
      await new Promise<void>((resolve) => (this.#onItem = resolve));
    }
    // Whatever is at hand comes before the event loop goes round.
    if (!this.#isFull && !this.#ending) await new Promise(setImmediate);
    if (this.#isClosed) return undefined;
    if (this.#items.length === 0 && this.#ending) {
      if ("error" in this.#ending) throw this.#ending.error;
      return undefined;
    }
    const gathered = { items: this.#items, caughtUp: !this.#isFull && !this.#ending };
    this.#hasSaidQuiet = gathered.caughtUp;
    this.#items = [];
    this.#sizeBytes = 0;
    this.#onRoom?.();
    return gathered;
  }

  /** A generator ends at its next item. A stream may have none, and would keep the process alive. */
  readonly close = (): void => {
    this.#signal.removeEventListener("abort", this.close);
    if (!this.#ending) (this.#source as { destroy?: () => void }).destroy?.();
    this.#isClosed = true;
    this.#ending ??= {};
    this.#onRoom?.();
    this.#onItem?.();
  };

  get #isFull(): boolean {
    return this.#items.length >= MOST_ITEMS || this.#sizeBytes >= MOST_BYTES;
  }

  async #pump(): Promise<void> {
    try {
      for await (const item of this.#source) {
        if (this.#items.push(item) === 1) this.#onItem?.();
        if (typeof item === "string" || item instanceof Uint8Array) this.#sizeBytes += item.length;
        if (this.#isFull && !this.#isClosed) await new Promise<void>((resolve) => (this.#onRoom = resolve));
        if (this.#isClosed) return;
      }
      this.#ending ??= {};
    } catch (error) {
      this.#ending ??= { error };
    }
    this.#onItem?.();
  }
}
