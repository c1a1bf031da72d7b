import { misuse } from "../../model/options.js";

/** The option `columns` of a sink that writes CSV. */
export function checkedColumns(owner: string, columns: readonly string[]): readonly string[] {
  if (!Array.isArray(columns) || columns.length === 0 || columns.some((name) => typeof name !== "string")) {
    throw misuse(owner, "`columns` must be a list of one or more names");
  }
  const repeated = columns.find((name, index) => columns.indexOf(name) !== index);
  if (repeated !== undefined) throw misuse(owner, `\`columns\` names "${repeated}" twice`);
  return [...columns];
}
