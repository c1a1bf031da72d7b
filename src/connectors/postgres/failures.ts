import { messageOf } from "../../model/errors.js";

/** By SQLSTATE: bad data, a constraint, a view's check, a value past a limit, or a trigger's `RAISE`. */
const OF_A_ROW = /^(22|23|44|54|P0)/;
/** Connections, lost races, resources, shutdowns, I/O, a lock that is held, a standby, a transaction that timed out. */
const PASSING = /^(08|40|53|57|58|55P03|25006|25P0[34])/;
/** The client gives these no code. */
const CONNECTION_LOST = /^Connection terminated|not queryable$|^timeout expired$|^Query read timeout$/;
const NETWORK_CODES = /^(ECONN|EPIPE|ETIMEDOUT|EHOST|ENET|ENOTFOUND|EAI_AGAIN|EADDRNOTAVAIL)/;

const ADVICE: Readonly<Record<string, string>> = {
  "28000": "check the user, and the server's pg_hba.conf",
  "28P01": "check the user, and the password in PGPASSWORD",
  "3D000": "create the database, or correct the URL",
  "3F000": "create the schema, or name another",
  "42501": "grant that privilege to the user",
  "42703": "add the column to the table, or write to another",
  "42P10": "add a primary key or unique constraint on exactly the columns of the key",
};

interface Failure {
  readonly code?: unknown;
  readonly severity?: string;
  readonly syscall?: string;
  readonly detail?: string;
  readonly where?: string;
}

/** Undefined for an error that did not come from the server. */
function sqlState(error: unknown): string | undefined {
  const { code, severity } = (error ?? {}) as Failure;
  return severity === undefined ? undefined : String(code);
}

/** True when the same statement may succeed with other rows. */
export function isRefusal(error: unknown): boolean {
  return OF_A_ROW.test(sqlState(error) ?? "");
}

/** True when the same statement may succeed later. */
export function isPassing(error: unknown): boolean {
  const state = sqlState(error);
  if (state !== undefined) return PASSING.test(state);
  const { code, syscall } = (error ?? {}) as Failure;
  return syscall === "connect" || NETWORK_CODES.test(String(code)) || CONNECTION_LOST.test(messageOf(error));
}

/** What the server said, with the column if it named one only in the context of a `COPY`. */
export function reasonOf(error: unknown): string {
  const { code, detail, where } = (error ?? {}) as Failure;
  const column = /^COPY .*?, line \d+, column (.*?): (?:"|null)/ms.exec(where ?? "")?.[1];
  // Failing to reach each address of a host gives an `AggregateError` with no message.
  const message = messageOf(error) || String(code);
  return `${column ? `column "${column}": ` : ""}${message}${detail ? ` (${detail.replace(/\.$/, "")})` : ""}`;
}

export function adviceFor(error: unknown): string | undefined {
  return messageOf(error).startsWith("SASL:") ? ADVICE["28P01"] : ADVICE[sqlState(error) ?? ""];
}
