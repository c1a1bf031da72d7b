import { Decimal, MAX_DECIMAL_DIGITS, type Numeric } from "../../model/decimal.js";
import type { Conventions } from "./conventions.js";
import { Fault, quoted } from "./fault.js";

export type DecimalMark = "." | ",";

/** Every decimal of this many digits is the shortest spelling of the nearest `number`. */
export const EXACT_DIGITS = 15;

const PLAIN = /^[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?$/;
const EITHER_WAY = /^[+-]?[1-9]\d{0,2}[.,]\d{3}$/;
const WITH_POINT = /^[+-]?(?:[1-9]\d{0,2}(?:(?:[, '’\u00a0\u202f]\d{3})+|(?:,\d\d)+,\d{3}))(?:\.\d*)?$/;
const WITH_COMMA = /^[+-]?(?:\d+|[1-9]\d{0,2}(?:[. '’\u00a0\u202f]\d{3})+|(?=,\d))(?:,\d*)?(?:[eE][+-]?\d+)?$/;
const MARK_FLAG = "--decimal-mark . or --decimal-mark ,";

/** The exact value of a number in plain or exponent notation: a `number` whenever that loses nothing. */
export function exactNumber(plain: string, path: string): Numeric {
  const nearest = Number(plain) + 0; // Adding zero makes -0 into 0.
  if (plain.length <= EXACT_DIGITS && !plain.includes("e") && !plain.includes("E")) return nearest;
  const decimal = Decimal.parse(plain);
  if (!decimal) throw new Fault(`${path}: ${quoted(plain)} has more than ${MAX_DECIMAL_DIGITS} digits`);
  const exact = withoutTrailingZeros(decimal);
  if (exact.scale === 0) return Number.isSafeInteger(nearest) ? nearest : exact.units;
  const shortest = Decimal.parse(String(nearest));
  return shortest?.scale === exact.scale && shortest.units === exact.units ? nearest : exact;
}

function withoutTrailingZeros({ units, scale }: Decimal): Decimal {
  for (; scale > 0 && units % 10n === 0n; scale--) units /= 10n;
  return new Decimal(units, scale);
}

export interface NumberStyle {
  /** Set by the user. Otherwise the field's own values must show it. */
  readonly mark: DecimalMark | undefined;
  /** True where decimal commas are usual, so that `1.234` cannot be taken at face value. */
  readonly commasUsual: boolean;
}

/** Reads one field's numbers from text, as people and spreadsheets write them. */
export class NumberReader {
  private readonly topic: string;
  private mark: string | undefined;

  constructor(
    private readonly path: string,
    private readonly style: NumberStyle,
    private readonly conventions: Conventions,
  ) {
    this.topic = `decimal mark of ${path}`;
    this.mark = style.mark ?? conventions.settled[this.topic];
  }

  /** Null for blank text. */
  read(written: string): Numeric | null {
    if (PLAIN.test(written) && (this.mark === "." || !written.includes("."))) return exactNumber(written, this.path);
    const text = written.trim().replace(/^\u2212/, "-");
    if (text === "") return null;
    if (text.length > 3 * MAX_DECIMAL_DIGITS) throw new Fault(`${this.path}: ${quoted(text)} is too long for a number`);
    const byPoint = PLAIN.test(text) || WITH_POINT.test(text);
    const byComma = WITH_COMMA.test(text);
    if (!byPoint && !byComma) throw new Fault(`${this.path}: ${quoted(written)} is not a number`);

    const mark = this.mark ?? this.markShownBy(text, byPoint, byComma);
    if (!(mark === "." ? byPoint : byComma)) {
      const reason = `is not a number with "${mark}" as its decimal mark, as set by --decimal-mark or an earlier value`;
      throw new Fault(`${this.path}: ${quoted(written)} ${reason}`);
    }
    const plain = mark === "." ? text.replace(/[^\d.eE+-]/g, "") : text.replace(/[^\d,eE+-]/g, "").replace(",", ".");
    return exactNumber(plain, this.path);
  }

  private markShownBy(text: string, byPoint: boolean, byComma: boolean): string {
    if (!/[.,]/.test(text)) return ".";
    if (EITHER_WAY.test(text) && (this.style.commasUsual || text.includes(","))) {
      const readings = `${text.replace(/[.,]/, "")} or ${text.replace(",", ".")}`;
      this.conventions.doubt(
        this.topic,
        `${this.path}: ${quoted(text)} could be ${readings}, and no other value tells; say which with ${MARK_FLAG}`,
      );
      return ".";
    }
    this.mark = this.conventions.settle(this.topic, byPoint || !byComma ? "." : ",");
    return this.mark;
  }
}
