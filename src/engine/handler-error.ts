import { inspect } from "node:util";
import { MillraceError, messageOf } from "../model/errors.js";
import type { BadRecord } from "../model/source.js";

const SHOWN_LENGTH = 400;

export function show(value: unknown): string {
  const text = inspect(value, { depth: 3, breakLength: Number.POSITIVE_INFINITY, maxArrayLength: 20, compact: true });
  return text.length > SHOWN_LENGTH ? `${text.slice(0, SHOWN_LENGTH)}...` : text;
}

/** False for a failure of the engine or its disk that merely passed through user code. */
export function isUsersError(error: unknown): boolean {
  return !MillraceError.is(error) || error.code.startsWith("FIX_");
}

/** What stops the run when user code throws. `cause` keeps the user's stack. */
export function handlerError(where: string, key: string, input: string, cause: unknown): unknown {
  if (!isUsersError(cause)) return cause;
  const subject = key === "" ? input : `key ${JSON.stringify(key)}, ${input}`;
  return new MillraceError("FIX_HANDLER", `${where} failed on ${subject}: ${messageOf(cause)}`, { cause });
}

export function isPromise(result: unknown): result is PromiseLike<unknown> {
  return typeof (result as PromiseLike<unknown> | null | undefined)?.then === "function";
}

/** Nothing could commit what an asynchronous function does later. */
export function refusePromise(result: unknown): void {
  if (!isPromise(result)) return;
  // The run stops with the error below; a rejection would only end the process before that is told.
  result.then(undefined, () => {});
  throw new TypeError("it returned a promise, but handlers are synchronous; asynchronous calls belong in mapAsync");
}

/** Adds to an error of the user's code where in the input its record stands. */
export function withLocation(error: unknown, { file, line }: Omit<BadRecord, "reason">): unknown {
  if (!MillraceError.is(error) || error.code !== "FIX_HANDLER") return error;
  return new MillraceError(error.code, `${file}:${line}: ${error.message}`, { cause: error.cause });
}
