import { encodeValue } from "../state/codec/encoder.js";
import { tableOfCellKey } from "../state/row-keys.js";
import { rowKeyOf } from "../state/table.js";
import { BROADCAST_TABLES, type Cells, isBroadcastTable, splitTableName } from "./cells.js";
import type { Child } from "./child.js";
import type { HaltedParent, JournaledCells } from "./halted-parent.js";
import type { Routes } from "./routes.js";

/** Moves the cells that the copy could not: a stopped parent's journal, and those that depend on how it halted. */
export class LastCells {
  readonly #cells: Cells;
  readonly #donors: Routes["donors"];

  constructor(cells: Cells, donors: Routes["donors"]) {
    this.#cells = cells;
    this.#donors = donors;
  }

  async move(parent: HaltedParent, children: readonly Child[]): Promise<void> {
    const journal = await parent.journal();
    await this.#donateFiledTables(parent, children);
    for (const [table, cells] of journal) {
      const { stage, part } = splitTableName(table);
      const donees = isBroadcastTable(part) ? this.#merging(stage, parent, children) : [];
      for (const [id, value] of cells) {
        const change = { key: rowKeyOf(table, id), value: value === undefined ? undefined : encodeValue(value) };
        this.#cells.move(change, parent.range, children);
        for (const donee of donees) donee.change(change);
      }
    }
    await this.#settleQueues(parent, journal, children);
    for (const child of children) await child.commitIfFull();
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
