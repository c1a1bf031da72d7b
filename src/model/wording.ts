/** Those above a millisecond, the largest first. */
export const DURATION_UNITS = [
  ["d", 86_400_000],
  ["h", 3_600_000],
  ["m", 60_000],
  ["s", 1000],
] as const;

/** A duration as it would be written. Each has one spelling, so that stored settings take `60s` and `1m` as the same. */
export function spellMs(ms: number): string {
  const [unit, unitMs] = DURATION_UNITS.find(([, unitMs]) => ms % unitMs === 0) ?? ["ms", 1];
  return ms === 0 ? "0s" : `${ms / unitMs}${unit}`;
}

/** `counted(1200, "record")` is `"1,200 records"`. It avoids `Intl`, which is slow to start. */
export function counted(count: number, noun?: string): string {
  const digits = String(count).replace(/\B(?=(\d{3})+$)/g, ",");
  return noun === undefined ? digits : `${digits} ${noun}${count === 1 ? "" : "s"}`;
}
