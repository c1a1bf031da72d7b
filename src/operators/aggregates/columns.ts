import type { FlatPartials } from "../../model/combiner.js";
import { MillraceError } from "../../model/errors.js";
import { generate } from "../../model/generated-code.js";
import { copyValue } from "../../state/codec/plain-data.js";
import type { Aggregate, Aggregates } from "./aggregate.js";

/** One state for each column, in the columns' order. */
export type Cells = unknown[];

export type Row = Record<string, unknown>;

const RESERVED_NAMES = ["key", "start", "end", "revision", "retract", "__proto__"];
const METHODS = ["create", "add", "merge", "result"] as const;

/** A stage's named aggregates, run side by side. */
export class Columns<In> {
  private readonly names: readonly string[];
  private readonly aggregates: readonly Aggregate<In, unknown>[];

  /** `taken` names further columns that the stage adds. */
  constructor(stage: string, named: Aggregates<In>, taken: readonly string[] = []) {
    const reserved = [...taken, ...RESERVED_NAMES];
    this.names = Object.keys(named ?? {});
    this.aggregates = this.names.map((name) => checked(stage, reserved, name, named[name]));
    if (this.names.length === 0) {
      throw new MillraceError("FIX_USAGE", `stage "${stage}" has no aggregate; name one, like { count: count() }`);
    }
  }

  /** Cells are stored by position, so the order is part of the settings. */
  describe(): string {
    return this.names.map((name, index) => `${name}: ${this.aggregates[index]!.kind ?? "custom"}`).join(", ");
  }

  create(): Cells {
    const { aggregates } = this;
    const cells: Cells = new Array(aggregates.length);
    for (let i = 0; i < aggregates.length; i++) cells[i] = aggregates[i]!.create();
    return cells;
  }

  add(cells: Cells, value: In, timestamp: number): void {
    const { aggregates } = this;
    for (let i = 0; i < aggregates.length; i++) cells[i] = aggregates[i]!.add(cells[i], value, timestamp);
  }

  /** `create` and `add`, for cells that lie end to end. Undefined where code cannot be made. */
  flat(): FlatPartials<In> | undefined {
    return this.generate(`{
      width: ${this.aggregates.length},
      start(cells) { cells.push(${this.each((i) => `column${i}.create()`)}); },
      add(cells, at, value, time) { ${this.each((i) => `cells[at + ${i}] = column${i}.add(cells[at + ${i}], value, time)`)}; },
    }`);
  }

  /** The fast path beside `fill`: makes a whole row at once, from cells and the values of the `leading` columns. */
  rowMaker(leading: readonly string[]): ((cells: Cells, ...values: unknown[]) => Row) | undefined {
    const results = this.each((i) => `${JSON.stringify(this.names[i])}: copyValue(column${i}.result(cells[${i}]))`);
    return this.generate(`(cells, ${leading}) => ({ ${leading}, ${results} })`);
  }

  merge(cells: Cells, other: Cells): void {
    const { aggregates } = this;
    for (let i = 0; i < aggregates.length; i++) cells[i] = aggregates[i]!.merge(cells[i], other[i]);
  }

  /** Appends copies of the results to `row`, and returns it. */
  fill(row: Row, cells: Cells): Row {
    const { aggregates, names } = this;
    for (let i = 0; i < aggregates.length; i++) row[names[i]!] = copyValue(aggregates[i]!.result(cells[i]));
    return row;
  }

  private each(code: (index: number) => string): string {
    return this.aggregates.map((_, index) => code(index)).join(", ");
  }

  private generate<Made>(expression: string): Made | undefined {
    const columns = Object.fromEntries(this.aggregates.map((aggregate, index) => [`column${index}`, aggregate]));
    return generate(expression, { ...columns, copyValue });
  }
}

function checked<In>(
  stage: string,
  reserved: readonly string[],
  name: string,
  aggregate?: Aggregate<In, unknown>,
): Aggregate<In, unknown> {
  const refusal = (problem: string): Error => new MillraceError("FIX_USAGE", `stage "${stage}": ${problem}`);
  if (name === "") throw refusal("an aggregate's name is empty; give it one");
  if (reserved.includes(name)) {
    throw refusal(`the name "${name}" is reserved, as are ${reserved.join(", ")}; rename that aggregate`);
  }
  if (typeof aggregate === "function") throw refusal(`"${name}" is a function; call it, like { count: count() }`);
  const missing = METHODS.filter((method) => typeof aggregate?.[method] !== "function");
  if (aggregate && missing.length === 0) return aggregate;
  throw refusal(`the aggregate "${name}" lacks ${missing.join(", ")}; it needs ${METHODS.join(", ")}`);
}
