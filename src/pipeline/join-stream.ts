import type { Duration } from "../model/duration.js";
import type { Window } from "../operators/windows/window.js";
import type { KeyedStream, StageOptions, Stream } from "./stream.js";

/** How far a partner may lie from a record. With `"forever"`, records are never freed: the state is unbounded. */
export type Reach = Duration | "forever";

export interface IntervalJoinOptions extends StageOptions {
  /** Where the right's timestamp may lie from the left's, bounds included. One length stands for both ways. */
  readonly within: Reach | { readonly before: Reach; readonly after: Reach };
  readonly window?: undefined;
}

export interface WindowJoinOptions extends StageOptions {
  /** Records match once in each window that holds both: `tumbling`, `sliding` or `calendar`. */
  readonly window: Window;
  readonly within?: undefined;
}

export type JoinOptions = IntervalJoinOptions | WindowJoinOptions;

export interface AsOfJoinOptions<Row> extends StageOptions {
  /** Says which of the table's records delete their key's row. `null` and `undefined` always do. */
  readonly deleted?: (row: NonNullable<Row>) => boolean;
}

/**
 * One result of a join. In an outer join, the side that is missing is `null`.
 *
 * @example
 * const isUnpaid = ({ right }: Joined<Order, Payment | null>) => right === null;
 */
export interface Joined<Left, Right> {
  readonly left: Left;
  readonly right: Right;
}

/**
 * A record of one of several inputs, as `tagged` gives it. Checking `input` narrows `value`.
 *
 * @example
 * type Event = Tagged<{ orders: Order; payments: Payment }>;
 */
export type Tagged<Inputs> = {
  [Name in keyof Inputs & string]: { readonly input: Name; readonly value: Inputs[Name] };
}[keyof Inputs & string];

export interface JoinStream<Result, Left, Right> extends Stream<Result, true> {
  /** The records of either side that came too late to be joined. */
  readonly late: KeyedStream<Tagged<{ left: Left; right: Right }>>;
}

/** A window join's result also says which window it is of. */
export type JoinResult<Left, Right, Options> = Options extends WindowJoinOptions
  ? { readonly left: Left; readonly right: Right; readonly start: Date; readonly end: Date }
  : Joined<Left, Right>;

/** One side may be missing, but never both. As an interface, it keeps `null` out of what is inferred for `Left`. */
export interface FullJoinStream<Left, Right, Options>
  extends JoinStream<JoinResult<Left, Right | null, Options> | JoinResult<null, Right, Options>, Left, Right> {}

/** The methods of a `Stream` that pair its records with those of another that have the same key. */
export interface Joins<T> {
  /**
   * Every pair of records that lie close enough in event time, or in one window.
   *
   * @example orders.join("paid", payments, { within: { before: 0, after: "15m" } })
   */
  join<Right, Options extends JoinOptions>(
    this: { readonly keyed: true },
    name: string,
    right: KeyedStream<Right>,
    options: Options,
  ): JoinStream<JoinResult<T, Right, Options>, T, Right>;

  /**
   * Like `join`, and also each left record that has no partner, once the watermark says that none can come.
   *
   * @example orders.leftJoin("paid", payments, { within: "15m" }).filter(({ right }) => right === null)
   */
  leftJoin<Right, Options extends JoinOptions>(
    this: { readonly keyed: true },
    name: string,
    right: KeyedStream<Right>,
    options: Options,
  ): JoinStream<JoinResult<T, Right | null, Options>, T, Right>;

  /**
   * Like `leftJoin`, for the records of both sides.
   *
   * @example ledger.fullJoin("reconciled", bank, { window: calendar("1d") })
   */
  fullJoin<Right, Options extends JoinOptions>(
    this: { readonly keyed: true },
    name: string,
    right: KeyedStream<Right>,
    options: Options,
  ): FullJoinStream<T, Right, Options>;

  /**
   * Each record with the row that its key had in a changing table at the record's time, if there was one.
   *
   * @example orders.asOfJoin("priced", rates, { deleted: (rate) => rate.withdrawn })
   */
  asOfJoin<Row>(
    this: { readonly keyed: true },
    name: string,
    table: KeyedStream<Row>,
    options?: AsOfJoinOptions<Row>,
  ): JoinStream<Joined<T, NonNullable<Row>>, T, Row>;

  /**
   * Like `asOfJoin`, with `null` where the table had no row.
   *
   * @example clicks.leftAsOfJoin("with-profile", profiles)
   */
  leftAsOfJoin<Row>(
    this: { readonly keyed: true },
    name: string,
    table: KeyedStream<Row>,
    options?: AsOfJoinOptions<Row>,
  ): JoinStream<Joined<T, NonNullable<Row> | null>, T, Row>;
}
