/** The broadcast tables of a computation that has none. */
export type NoTables = Record<never, never>;

/**
 * A table that every key of a computation sees in full. It may be larger than memory.
 * Rows are handed out as copies, so changing one changes nothing.
 *
 * @example
 * const rate = ctx.broadcast("rates").get(record.value.currency);
 */
export interface BroadcastTable<Row> extends Iterable<[string, Row]> {
  readonly size: number;
  /** A number stands for its text, as in `keyBy`. */
  get(key: string | number | bigint): Row | undefined;
  has(key: string | number | bigint): boolean;
  /** The rows with `from <= key < to`, in the order of their keys as text. */
  entries(range?: { readonly from?: string; readonly to?: string }): IterableIterator<[string, Row]>;
}
