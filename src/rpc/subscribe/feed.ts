import type { Sink } from "../../model/sink.js";
import type { Cursor } from "./cursor.js";

/** The results that a subscriber may be shown, each named by how many come before it: `first <= count < end`. */
export interface Retained {
  readonly log: string;
  /** The names that the sequence had before each restore, and how many of its results the backup had. */
  readonly ancestors: readonly Cursor[];
  readonly first: number;
  readonly end: number;
}

/** One subscriber's way through a feed. It holds nothing in memory but its place. */
export interface FeedReader {
  /** Some results from `count` on, as JSON. Precondition: that result is retained. */
  read(count: number): string[];
}

/** The running end of a `grpcSink`. */
export interface Feed {
  /** Undefined before a new sink's first commit. */
  readonly retained: Retained | undefined;
  readonly closed: boolean;
  reader(): FeedReader;
  /** Calls back when there are more results, or the feed has closed. Returns a way to stop that. */
  watch(onChange: () => void): () => void;
}

export interface FeedSink<T> extends Sink<T> {
  /** Undefined unless the sink is open in this process. */
  feed(): Feed | undefined;
}
