/** With its offset, since no time is read in the machine's zone. A `+` in a query arrives as a space. */
const INSTANT = /^(\d{4}-\d\d-\d\d)(T\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[-+ ]\d\d:\d\d))?$/;

/** The time that a URL's parameter gives, if it is one. */
export function instantIn(text: string): number | undefined {
  const [, day] = INSTANT.exec(text) ?? [];
  const time = Date.parse(text.replace(" ", "+"));
  // `Date` would take February 30 for a day in March.
  return day && !Number.isNaN(time) && new Date(day).toISOString().startsWith(day) ? time : undefined;
}
