/** Each code is named for its remedy. */
export type ErrorCode =
  /** The command line or the pipeline is wrong. */
  | "FIX_USAGE"
  /** An input is missing, unreadable, ambiguous or changed, or holds a bad record. */
  | "FIX_INPUT"
  /** An output cannot be written, or is not as this job left it. */
  | "FIX_OUTPUT"
  /** User code threw, or gave the engine something that it cannot take. */
  | "FIX_HANDLER"
  /** Another process is running on the state folder. */
  | "STOP_OTHER_RUN"
  /** The state folder is not this job's: foreign, finished, or made with other settings. */
  | "USE_OTHER_STATE"
  /** The state folder was written by a newer Millrace. */
  | "UPGRADE_MILLRACE"
  /** The state folder is damaged. */
  | "RESTORE_STATE"
  /** A write failed. Nothing committed is lost, and the job resumes once the disk takes writes. */
  | "FREE_DISK"
  /** An invariant of the engine does not hold. */
  | "REPORT_BUG";

const BRAND = Symbol.for("millrace.error");

/**
 * The one error that Millrace throws. Its message says what happened, where, and what to do.
 *
 * @example
 * try { await app.run({ state }); } catch (error) { if (MillraceError.is(error)) console.error(error.code); }
 */
export class MillraceError extends Error {
  override readonly name = "MillraceError";
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: { cause?: unknown }) {
    super(message, options);
    this.code = code;
    Object.defineProperty(this, BRAND, { value: true });
  }

  /** Unlike `instanceof`, also true for an error from another installed copy of Millrace. */
  static is(error: unknown): error is MillraceError {
    return typeof error === "object" && error !== null && BRAND in error;
  }
}

/** Stays on in production: stopping is better than committing a wrong number. */
export function invariant(holds: boolean, claim: string): asserts holds {
  if (!holds) throw new MillraceError("REPORT_BUG", `internal error, please report it: expected that ${claim}`);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
