import type { Connection } from "./connection.js";

/** Writes lines of `CopyText` to a table, within the caller's transaction. */
export interface RowWriter {
  /** What each transaction has to run first. */
  readonly preamble: string;
  /** What has to run between two writes in one transaction. */
  readonly reset: string;
  /** `after` is run if all are written. It saves a round trip, during which the server would stand idle. */
  write(connection: Connection, lines: readonly Uint8Array[], after?: string): Promise<void>;
}
