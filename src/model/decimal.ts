/** A number of any size or precision. A `number` stands for its shortest decimal spelling: 0.1 is one tenth. */
export type Numeric = number | bigint | Decimal;

/** On each side of the point. Enough for every `number`, and small enough that `1e999999999` costs nothing. */
export const MAX_DECIMAL_DIGITS = 400;

const SPELLING = /^([+-]?)(\d*)(?:\.(\d*))?(?:[eE]([+-]?\d{1,6}))?$/;

/**
 * An exact, immutable decimal number: `units / 10^scale`. State keeps it, and sinks print all of its digits.
 *
 * @example
 * Decimal.parse("12345678901234567.89")?.toString(); // "12345678901234567.89"
 * new Decimal(1999n, 2).toNumber(); // 19.99
 */
export class Decimal {
  constructor(
    readonly units: bigint,
    readonly scale: number,
  ) {
    if (typeof units !== "bigint" || !Number.isInteger(scale) || scale < 0) {
      throw new RangeError("a Decimal takes a bigint and a whole scale from 0: new Decimal(1999n, 2) is 19.99");
    }
  }

  /** Reads plain or exponent notation. Undefined for anything else, or past 400 digits on either side of the point. */
  static parse(text: string): Decimal | undefined {
    const match = text.length <= 3 * MAX_DECIMAL_DIGITS ? SPELLING.exec(text) : null;
    if (!match) return undefined;
    const [, sign, whole = "", fraction = "", exponent = "0"] = match;
    const digits = whole + fraction;
    const scale = fraction.length - Number(exponent);
    if (digits === "" || scale > MAX_DECIMAL_DIGITS || digits.length - scale > MAX_DECIMAL_DIGITS) return undefined;
    const units = BigInt(scale < 0 ? digits + "0".repeat(-scale) : digits);
    return new Decimal(sign === "-" ? -units : units, Math.max(scale, 0));
  }

  /** Plain digits, `scale` of them after the point. */
  toString(): string {
    if (this.scale === 0) return this.units.toString();
    const negative = this.units < 0n;
    const digits = (negative ? -this.units : this.units).toString().padStart(this.scale + 1, "0");
    return `${negative ? "-" : ""}${digits.slice(0, -this.scale)}.${digits.slice(-this.scale)}`;
  }

  /** The nearest `number`. */
  toNumber(): number {
    return Number(this.toString());
  }
}
