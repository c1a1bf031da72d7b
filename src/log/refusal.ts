import { MAX_NAME_LENGTH } from "./limits.js";

type Status =
  | "INVALID_ARGUMENT"
  | "RESOURCE_EXHAUSTED"
  | "NOT_FOUND"
  | "ALREADY_EXISTS"
  | "FAILED_PRECONDITION"
  | "ABORTED"
  | "OUT_OF_RANGE"
  | "UNAVAILABLE";

/** Why a request was not taken. Whoever throws it has changed nothing. */
export class LogRefusal extends Error {
  override readonly name = "LogRefusal";
  readonly status: Status;
  /** The index in its request of the record to blame, if one is. */
  readonly record: number | undefined;

  constructor(status: Status, problem: string, record?: number) {
    super(record === undefined ? problem : `record ${record}: ${problem}`);
    this.status = status;
    this.record = record;
  }
}

/** A name as messages show it. */
export function quoted(name: string): string {
  return JSON.stringify(name.length > MAX_NAME_LENGTH ? `${name.slice(0, 40)}…` : name);
}

/** Lone surrogates have no UTF-8 form, so two names that differ only in those would be stored as one. */
export function requireName(name: string, what: "log" | "producer" | "group" | "member"): void {
  if (name !== "" && name.length <= MAX_NAME_LENGTH && !/[\p{Cc}\p{Cs}]/u.test(name)) return;
  const rule = `it must be 1 to ${MAX_NAME_LENGTH} characters of text, with no control characters`;
  throw new LogRefusal("INVALID_ARGUMENT", `${quoted(name)} is not a name for a ${what}: ${rule}`);
}
