// What waits in a stage's schedule is stored as an array, whose form says what it is:
//
//   a record            due | partition | position | branch | key | timestamp    | value
//   partials            due | ""        | group    | ""     | ""  | record count | by key
//   a table's change    due | partition | position | branch | key | its own due  | value  | table
//   a remote's record   due | partition | position | branch | key | timestamp    | JSON   | stamp, if unordered
//   mapAsync's record   due | partition | position | branch | key | timestamp    | value  | idempotency key | size
//
// These tell them apart for a move or an upgrade, which go through them with no stage running.

export function holdsPartials(entry: readonly unknown[]): boolean {
  return entry.length === 7 && entry[1] === "" && typeof entry[6] === "object";
}

export function isTableChange(entry: readonly unknown[]): boolean {
  return entry.length === 8 && typeof entry[7] === "string";
}
