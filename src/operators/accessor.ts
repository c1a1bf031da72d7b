import { MillraceError } from "../model/errors.js";

const MAX_SHOWN_CHARS = 60;

/** Refuses at build time what would otherwise fail on the first record, such as a field's name. */
export function checkAccessor(accessor: unknown, caller: string): void {
  if (typeof accessor === "function") return;
  const advice = "pass one like (record) => record.field";
  throw new MillraceError("FIX_USAGE", `${caller} takes a function, not ${show(accessor)}; ${advice}`);
}

/** The error for a value that a user's function returned and `caller` cannot take. */
export function badValue(caller: string, value: unknown, advice: string): MillraceError {
  return new MillraceError("FIX_HANDLER", `${caller} cannot take ${show(value)}; ${advice}`);
}

function show(value: unknown): string {
  if (typeof value === "string") {
    return JSON.stringify(value.length > MAX_SHOWN_CHARS ? `${value.slice(0, MAX_SHOWN_CHARS)}…` : value);
  }
  if (typeof value === "object" && value !== null) return `an object (${value.constructor?.name ?? "Object"})`;
  return typeof value === "function" ? "a function" : String(value);
}
