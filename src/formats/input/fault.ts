/**
 * Why one record cannot be read. It is thrown only as far as the decoder, which makes it a bad record.
 * Not an `Error`: a file of bad lines should not pay for a stack trace on each.
 */
export class Fault {
  constructor(readonly reason: string) {}
}

/** A value as a message shows it: quoted, and cut short. */
export function quoted(text: string): string {
  return JSON.stringify(text.length > 80 ? `${text.slice(0, 80)}…` : text);
}

export function quotedList(names: readonly string[]): string {
  const more = names.length > 40 ? ` and ${names.length - 40} more` : "";
  return names.slice(0, 40).map(quoted).join(", ") + more;
}

export function missingField(path: string, present: readonly string[]): Fault {
  return new Fault(`the record has no field ${quoted(path)}; it has ${quotedList(present) || "none"}`);
}
