/** Like `2026-01-31`, in UTC. */
export function dayOf(timestamp: number): string {
  return new Date(timestamp).toISOString().slice(0, 10);
}

/** Like `23:59`, in UTC. */
export function minuteOf(timestamp: number): string {
  return new Date(timestamp).toISOString().slice(11, 16);
}
