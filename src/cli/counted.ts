/** `counted(1200, "record")` is `"1,200 records"`. It avoids `Intl`, which is slow to start. */
export function counted(count: number, noun?: string): string {
  const digits = String(count).replace(/\B(?=(\d{3})+$)/g, ",");
  return noun === undefined ? digits : `${digits} ${noun}${count === 1 ? "" : "s"}`;
}
