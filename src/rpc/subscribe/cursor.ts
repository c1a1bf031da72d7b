/** A place in a sink's sequence of results. */
export interface Cursor {
  /** Tells the sequence from that of any other sink or state folder. */
  readonly log: string;
  /** How many results come before the place. */
  readonly count: number;
}

export function cursorText(log: string, count: number): string {
  return `${log}-${count}`;
}

export function parseCursor(text: string): Cursor | undefined {
  const [, log, count] = /^([0-9a-f]{12})-(\d{1,15})$/.exec(text) ?? [];
  return log === undefined ? undefined : { log, count: Number(count) };
}
