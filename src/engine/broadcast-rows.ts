import type { BroadcastTable } from "../model/broadcast.js";
import type { StateCache } from "../state/cache.js";
import { copyValue } from "../state/codec/plain-data.js";
import type { KeyScope } from "../state/key-scope.js";
import { ShardMap } from "../state/shard-map.js";
import { show } from "./handler-error.js";

/** A change's place among the changes to its key. */
export type Version = readonly [due: number, partition: string, position: number, branch: string];

export type Row = readonly [value: unknown, version: Version];

/** One shard's copy of a broadcast table. A handler is given `view`, through which nothing can be changed. */
export class BroadcastRows extends ShardMap<Row> {
  readonly view: BroadcastTable<unknown>;

  constructor(cache: StateCache, name: string, scope: KeyScope) {
    super(cache, name);
    this.view = new TableView(this, scope);
  }
}

class TableView implements BroadcastTable<unknown> {
  readonly #rows: ShardMap<Row>;
  readonly #scope: KeyScope;

  constructor(rows: ShardMap<Row>, scope: KeyScope) {
    this.#rows = rows;
    this.#scope = scope;
  }

  get size(): number {
    return this.#inHandler().size;
  }

  get(key: string | number | bigint): unknown {
    return copyValue(this.#inHandler().get(asText(key))?.[0]);
  }

  has(key: string | number | bigint): boolean {
    return this.#inHandler().get(asText(key)) !== undefined;
  }

  *entries({ from = "", to }: { readonly from?: string; readonly to?: string } = {}): Generator<[string, unknown]> {
    let key = this.#inHandler().nearest(asText(from), ">=");
    while (key !== undefined && (to === undefined || key < asText(to))) {
      yield [key, this.get(key)];
      key = this.#inHandler().nearest(key, ">");
    }
  }

  [Symbol.iterator](): IterableIterator<[string, unknown]> {
    return this.entries();
  }

  #inHandler(): ShardMap<Row> {
    this.#scope.requireEntered();
    return this.#rows;
  }
}

function asText(key: unknown): string {
  if (typeof key === "string") return key;
  if (typeof key === "number" || typeof key === "bigint") return String(key);
  throw new TypeError(`a broadcast table's key must be a string or a number, not ${show(key)}`);
}
