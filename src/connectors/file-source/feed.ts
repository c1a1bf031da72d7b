/** Text that is at hand, from some offset on. */
export interface Peek {
  readonly bytes: Buffer;
  /**
   * `"more"`: a larger peek gives more. `"loading"`: more is on its way. `"dry"`: there is no more for now, but a
   * writer may add some. `"end"`: there can be no more. `"gone"`: the file is no longer the one that was being read.
   */
  readonly beyond: "more" | "loading" | "dry" | "end" | "gone";
}

/** An input as UTF-8 text. Offsets count the bytes of that text, whatever its compression or encoding on disk. */
export interface Feed {
  /** Never waits. The bytes stay valid. */
  peek(offset: number, sizeBytes: number): Peek;
  /** Says that nothing before `offset` will be asked for again. */
  release(offset: number): void;
  /** Resolves when a peek that was cut short may give more. */
  changed(): Promise<void>;
  /** Roughly how much of the input on disk has been released. */
  readonly storedBytesRead: number;
  /** True if it will see what is appended to the file later. */
  readonly growsInPlace: boolean;
  close(): void;
}

export const NO_BYTES = Buffer.alloc(0);

/** Peeks, waiting for what is on its way. */
export async function peekLoaded(feed: Feed, offset: number, sizeBytes: number): Promise<Peek> {
  for (;;) {
    const peek = feed.peek(offset, sizeBytes);
    if (peek.beyond !== "loading") return peek;
    await feed.changed();
  }
}
