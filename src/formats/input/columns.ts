import { Fault, quoted } from "./fault.js";
import type { Cell } from "./record-reader.js";

/** A column's name, without the differences that people do not see or mean. */
export function looseName(name: string): string {
  return name.trim().normalize("NFKC").toLowerCase().replace(/\s+/g, " ");
}

/** The index of the column that a user's name means: -1 if there is none, a `Fault` if there are two. */
export function findColumn(columns: readonly string[], name: string): number | Fault {
  const exact = columns.includes(name);
  const names = exact ? columns : columns.map(looseName);
  const wanted = exact ? name : looseName(name);
  const index = names.indexOf(wanted);
  if (index === names.lastIndexOf(wanted)) return index;
  return new Fault(`the header has more than one column named ${quoted(name)}; rename one`);
}

/** The keys of a row's object. A column with no name is `column_3`, and a name's second use is `name_2`. */
function objectKeys(columns: readonly string[]): string[] {
  const taken = new Set(columns);
  const seen = new Map<string, number>();
  return columns.map((name, index) => {
    const uses = (seen.get(name) ?? 0) + 1;
    seen.set(name, uses);
    if (name !== "" && uses === 1) return name;
    let key = name === "" ? `column_${index + 1}` : `${name}_${uses}`;
    while (taken.has(key)) key += "_";
    taken.add(key);
    return key;
  });
}

/** Makes rows into objects. */
export class RowObjects {
  private readonly keys: readonly string[];
  /** Copying it gives every row the same hidden class, and makes a key `__proto__` an ordinary one. */
  private readonly template: Record<string, Cell>;

  constructor(columns: readonly string[]) {
    this.keys = objectKeys(columns);
    this.template = Object.fromEntries(this.keys.map((key) => [key, ""]));
  }

  of(cells: readonly Cell[]): Record<string, Cell> {
    const object = { ...this.template };
    for (let index = 0; index < this.keys.length; index++) object[this.keys[index]!] = cells[index] ?? null;
    return object;
  }
}
