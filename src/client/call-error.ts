import { MillraceError } from "../model/errors.js";

/**
 * A call that was refused, or that found no job for as long as `retryFor` allows.
 *
 * @example
 * try { await client.send(records); } catch (error) { if (error instanceof CallError) console.error(error.status); }
 */
export class CallError extends MillraceError {
  /** The name of the gRPC status, such as `"INVALID_ARGUMENT"`. */
  readonly status: string;
  /** The index of the record to blame, if one is: among those given to `send`, or among all that a sender was given. */
  readonly record: number | undefined;

  constructor(status: string, message: string, options: { record?: number | undefined; cause?: unknown } = {}) {
    super(status === "NOT_FOUND" || status === "UNAUTHENTICATED" ? "FIX_USAGE" : "FIX_INPUT", message, options);
    this.status = status;
    this.record = options.record;
  }
}
