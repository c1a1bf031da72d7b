import { encodeValue } from "../state/codec/encoder.js";
import { SegmentWriter } from "../state/journal.js";
import { cellKey, journalKey, NO_SLOT, tableOfCellKey } from "../state/row-keys.js";
import { slotOf } from "../state/slots.js";
import type { RowChange } from "../state/store.js";
import { keyOfCells } from "../state/table.js";
import { BROADCAST_TABLES, type Cells, isBroadcastTable, splitTableName } from "./cells.js";
import type { Child } from "./child.js";
import type { HaltedParent, JournaledCells } from "./halted-parent.js";
import { indexOfOwner, type Routes } from "./routes.js";

/** A shard holds its whole journal in memory, so a child of more parents than this gets rows in its place. */
const MAX_JOURNALS = 2;

/** Moves the cells that the copy could not: those in the journal, and those whose fate depends on how a parent halted. */
export class LastCells {
  readonly #cells: Cells;
  readonly #donors: Routes["donors"];
  readonly #segments = new Map<Child, number>();

  constructor(cells: Cells, donors: Routes["donors"]) {
    this.#cells = cells;
    this.#donors = donors;
  }

  /** How long the child's journal is. */
  segmentsOf(child: Child): number {
    return this.#segments.get(child) ?? 0;
  }

  async move(parent: HaltedParent, children: readonly Child[]): Promise<void> {
    const journal = await parent.journal();
    this.#moveKeyedCells(journal, children);
    await this.#donateFiledTables(parent, children);
    for (const [table, cells] of journal) {
      if (keyOfCells(table)) continue;
      const { stage, part } = splitTableName(table);
      const donees = isBroadcastTable(part) ? this.#merging(stage, parent, children) : [];
      for (const [id, value] of cells) {
        const change = rowOf(NO_SLOT, table, id, value);
        this.#cells.move(change, parent.range, children);
        for (const donee of donees) donee.change(change);
      }
    }
    await this.#settleQueues(parent, journal, children);
    for (const child of children) await child.commitIfFull();
  }

  /** They are the hot keys, and stay in a journal, since rows would cost several times as much. */
  #moveKeyedCells(journal: JournaledCells, children: readonly Child[]): void {
    const writers = children.map((child) => (child.parents.length <= MAX_JOURNALS ? new SegmentWriter() : undefined));
    for (const [table, cells] of journal) {
      const keyOf = keyOfCells(table);
      if (!keyOf) continue;
      for (const [id, value] of cells) {
        const index = indexOfOwner(keyOf(id), children);
        const encoder = writers[index]?.encoderFor(table);
        if (encoder) {
          encoder.write(id);
          encoder.write(value);
        } else children[index]!.change(rowOf(slotOf(keyOf(id)), table, id, value));
      }
    }
    for (const [index, child] of children.entries()) {
      if (!writers[index]) continue;
      child.change({ key: journalKey(this.segmentsOf(child)), value: writers[index].finish() });
      this.#segments.set(child, this.segmentsOf(child) + 1);
    }
  }

  async #donateFiledTables(parent: HaltedParent, children: readonly Child[]): Promise<void> {
    for (const { name: stage } of parent.head.stages) {
      const donees = this.#merging(stage, parent, children);
      for (const start of donees.length > 0 ? BROADCAST_TABLES : []) {
        for await (const page of parent.rowsOfTables(`${stage}/${start}`)) {
          const rows = page.filter(({ key }) => splitTableName(tableOfCellKey(key)).stage === stage);
          for (const donee of donees) {
            for (const row of rows) donee.change(row);
            await donee.commitIfFull();
          }
        }
      }
    }
  }

  async #settleQueues(parent: HaltedParent, journal: JournaledCells, children: readonly Child[]): Promise<void> {
    const { name } = parent.range;
    for (const queue of this.#cells.queues.values()) {
      const donees = this.#donees(queue.stage, parent, children);
      for (const id of queue.unsettled(name)) {
        const body = journal.get(queue.bodyTable)?.get(id) ?? (await parent.filedCells(queue.bodyTable, [id]))[0];
        queue.settle(name, id, body, children, donees);
        for (const child of children) await child.commitIfFull();
      }
    }
  }

  /** The children that go on with this parent's broadcast tables. */
  #donees(stage: string, parent: HaltedParent, children: readonly Child[]): Child[] {
    return children.filter(({ name }) => this.#donors.get(name)!.get(stage) === parent.range.name);
  }

  /** Those of them that have other parents too, and so have been given nothing of the tables yet. */
  #merging(stage: string, parent: HaltedParent, children: readonly Child[]): Child[] {
    return this.#donees(stage, parent, children).filter(({ parents }) => parents.length > 1);
  }
}

function rowOf(slot: number, table: string, id: string, value: unknown): RowChange {
  return { key: cellKey(slot, table, id), value: value === undefined ? undefined : encodeValue(value) };
}
