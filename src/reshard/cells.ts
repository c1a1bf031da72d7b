import { holdsSlot, type ShardRange } from "../engine/sharding.js";
import { invariant } from "../model/errors.js";
import { decodeValue } from "../state/codec/decoder.js";
import { idOfCellKey, NO_SLOT, slotOfCellKey, tableOfCellKey } from "../state/row-keys.js";
import type { RowChange } from "../state/store.js";
import type { Child } from "./child.js";
import { QueueTransfer } from "./queues.js";

const QUEUE_TABLE = /^(event|wall|waiting)-(heads|runs)$/;
/** How the names of a stage's broadcast tables start. */
export const BROADCAST_TABLES = ["broadcast-", "deleted-"];

export function splitTableName(table: string): { stage: string; part: string } {
  const slash = table.lastIndexOf("/");
  return { stage: table.slice(0, slash), part: table.slice(slash + 1) };
}

export function isBroadcastTable(part: string): boolean {
  return BROADCAST_TABLES.some((start) => part.startsWith(start));
}

/** Says what becomes of each of the parents' cells. docs/resharding.md has the rules as a table. */
export class Cells {
  readonly queues = new Map<string, QueueTransfer>();
  /** The cells that can be shared out only at the end, by parent and table. A shard holds them all in memory too. */
  readonly #kept = new Map<string, Map<string, unknown>>();

  /** `children` are those of the parent, in order. */
  move(change: RowChange, parent: ShardRange, children: readonly Child[]): void {
    const slot = slotOfCellKey(change.key);
    if (slot === NO_SLOT) this.#moveShardCell(change, parent, children);
    else for (const child of children) if (holdsSlot(child, slot)) child.change(change);
  }

  kept(parent: string, table: string): Map<string, unknown> {
    const name = `${parent}/${table}`;
    const cells = this.#kept.get(name) ?? new Map<string, unknown>();
    this.#kept.set(name, cells);
    return cells;
  }

  #moveShardCell(change: RowChange, parent: ShardRange, children: readonly Child[]): void {
    const table = tableOfCellKey(change.key);
    const { stage, part } = splitTableName(table);
    const id = idOfCellKey(change.key, table);
    const value = (): unknown => change.value && decodeValue(change.value);
    const copyTo = (isHeir: (child: Child) => boolean): void => {
      for (const child of children) if (isHeir(child)) child.change(change);
    };
    const [, queue, half] = QUEUE_TABLE.exec(part) ?? [];
    if (queue) {
      const transfer = this.queues.get(`${stage}/${queue}`) ?? new QueueTransfer(stage, queue);
      this.queues.set(`${stage}/${queue}`, transfer);
      if (half === "heads") transfer.noteHeader(parent.name, id, value());
      else transfer.noteBody(parent.name, id, value(), children);
    } else if (part === "calls" || part === "partitions") {
      if (change.value) this.kept(parent.name, table).set(id, value());
      else this.kept(parent.name, table).delete(id);
    } else if (part === "own" || part === "sink") {
      invariant(parent.firstSlot === 0, `only a node's first shard has cells of ${table}`);
      copyTo((child) => child.firstSlot === 0);
    } else if (part === "upgrade") copyTo((child) => child.parents[0]!.name === parent.name);
    else {
      invariant(isBroadcastTable(part), `a move knows what to do with ${table}`);
      // Which of several parents is the donor is known only once they have halted.
      copyTo((child) => child.parents.length === 1);
    }
  }
}
