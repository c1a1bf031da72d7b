import { SLOT_COUNT } from "../engine/async-stage.js";
import { BACKLOG } from "../engine/calling-stage.js";
import type { CallItem } from "../engine/remote-caller.js";
import { CALL } from "../engine/remote-stage.js";
import type { Waiting } from "../engine/schedule.js";
import { holdsSlot } from "../engine/sharding.js";
import { slotOf } from "../state/slots.js";
import type { Child } from "./child.js";

/**
 * Gives a child the calls in flight for its keys, which it makes again: a remote computation's items, which are in one
 * cell, and `mapAsync`'s records, which are in one each. `tables` are its parents' cells of `STAGE/calls`.
 */
export function inheritCalls(
  child: Child,
  stage: string,
  tables: readonly ReadonlyMap<string, unknown>[],
  waiting: number,
): void {
  const table = `${stage}/calls`;
  const isOwn = (key: string): boolean => holdsSlot(child, slotOf(key));
  const cells = tables.flatMap((cellsOfParent) => [...cellsOfParent]);
  if (cells.length === 0) return;
  child.setCell(table, BACKLOG, waiting);

  const items = cells
    .flatMap(([id, call]) => (id === CALL ? (call as CallItem[]) : []))
    .filter(({ key }) => isOwn(key));
  if (items.length > 0) child.setCell(table, CALL, items);

  const records = cells.filter(([id, entry]) => /^\d+$/.test(id) && isOwn((entry as Waiting)[4]));
  for (const [slot, [, entry]] of records.entries()) child.setCell(table, String(slot), entry);
  if (records.length > 0) child.setCell(table, SLOT_COUNT, records.length);
}
