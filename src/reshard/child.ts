import type { ShardRange } from "../engine/sharding.js";
import { encodeValue } from "../state/codec/encoder.js";
import { cellKey, NO_SLOT } from "../state/row-keys.js";
import type { RowChange, Store } from "../state/store.js";
import { Outboxes } from "./outboxes.js";

const BATCH_BYTES = 2 << 20;
/** What a change is taken to cost in memory, beside its bytes. */
const CHANGE_BYTES = 200;

export function sizeOfChange({ key, value }: RowChange): number {
  return CHANGE_BYTES + key.length + (value?.length ?? 0);
}

/** A child's store while it is being filled. Its commits mean nothing one by one: the decision makes them count. */
export class Child implements ShardRange {
  readonly name: string;
  readonly firstSlot: number;
  readonly endSlot: number;
  /** Those that have some of its slots, in the order of theirs. */
  readonly parents: readonly ShardRange[];
  readonly outboxes = new Outboxes([], (change) => this.change(change));
  readonly #store: Pick<Store, "commit">;
  #changes: RowChange[] = [];
  #changedBytes = 0;
  #inFlight: Promise<void> | undefined;

  constructor(range: ShardRange, parents: readonly ShardRange[], store: Pick<Store, "commit">) {
    this.name = range.name;
    this.firstSlot = range.firstSlot;
    this.endSlot = range.endSlot;
    this.parents = parents;
    this.#store = store;
  }

  change(change: RowChange): void {
    this.#changes.push(change);
    this.#changedBytes += sizeOfChange(change);
  }

  /** Writes a cell that belongs to the shard, or with `undefined` deletes it. */
  setCell(table: string, id: string, value: unknown): void {
    this.change({ key: cellKey(NO_SLOT, table, id), value: value === undefined ? undefined : encodeValue(value) });
  }

  /** It waits only for the commit before, so that writing and reading overlap. */
  async commitIfFull(): Promise<void> {
    if (this.#changedBytes >= BATCH_BYTES) await this.#startCommit();
  }

  async commit(): Promise<void> {
    if (this.#changes.length > 0) await this.#startCommit();
    await this.#inFlight;
  }

  /** Resolves once no commit is in flight, whatever has become of it. */
  async rest(): Promise<void> {
    await this.#inFlight?.catch(() => {});
  }

  async #startCommit(): Promise<void> {
    await this.#inFlight;
    this.#inFlight = this.#store.commit(this.#changes);
    // A failure is reported by the next commit.
    void this.rest();
    this.#changes = [];
    this.#changedBytes = 0;
  }
}
