/** A failure of an outside system that is being retried. */
export interface Trouble {
  /** The wall time of the first failure in a row. */
  readonly sinceMs: number;
  /** Of the latest. It holds no secret. */
  readonly message: string;
}

/** Tells `millrace why` of each such failure, and with undefined that they are over. */
export type NoteTrouble = (message: string | undefined) => void;
