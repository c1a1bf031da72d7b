import { type Sample, textDiffers } from "./compile-shape.js";
import type { FieldScanner } from "./field-scanner.js";
import { readDigits, shortNumber, skipNumber, skipPlainText } from "./tokens.js";

const QUOTE = 34;

/** What is wanted of a field. A time is a number where it is all digits, and otherwise a text. */
export interface Wanted {
  readonly slot: number;
  readonly as: "text" | "number" | "time";
}

/** What a compiled function reads from, and writes to. Its arrays go row by row, with a place for each that is wanted. */
export interface Lines {
  readonly scanner: FieldScanner;
  /** No line is read that starts here or later. There is a line end here. */
  readonly limit: number;
  readonly firstRow: number;
  readonly endRow: number;
  /** NaN for a time that is a text, and for a number that is absent. */
  readonly numbers: Float64Array;
  /** For a text: its start and end. */
  readonly spans: Int32Array;
  /** By row: the index of its line feed. */
  readonly lineEnds: Int32Array;
}

/** The compiled functions find these by name. */
export const LINE_TOKENS = { readDigits, shortNumber, skipNumber, skipPlainText };

/**
 * The body of a function of `Lines`, which reads line after line for as long as they have the sample's shape, and
 * returns how many that was. It stops at anything unusual in a field that is wanted: an escape, a long number, or
 * another kind of value than the sample has. Nothing of the sample becomes code but numbers.
 */
export function linesSource({ record, holes }: Sample, wanted: readonly Wanted[]): string | undefined {
  const steps: string[] = [];
  const skipText = (text: Buffer): number => steps.push(`if (${textDiffers(text)}) break;`, `at += ${text.length};`);
  let from = 0;
  for (const [start, end, slot] of holes) {
    const uses = wanted.flatMap((each, index) => (each.slot === slot ? [[each.as, index] as const] : []));
    const step =
      uses.length === 0 ? skipScalar(record[start] === QUOTE) : readScalar(record.toString("latin1", start, end), uses);
    if (step === undefined) return undefined;
    skipText(record.subarray(from, start));
    steps.push(step);
    from = end;
  }
  skipText(record.subarray(from));
  for (const [index, { slot, as }] of wanted.entries()) {
    if (holes.some((hole) => hole[2] === slot)) continue;
    if (as === "time") return undefined;
    steps.push(`numbers[cell + ${index}] = NaN;`, noteSpan(index, "0", "0"));
  }
  return `
    const { scanner, limit, firstRow, endRow, numbers, spans, lineEnds } = reader;
    const { bytes, view } = scanner;
    let row = firstRow;
    for (let start = 0; row < endRow && at < limit; row++) {
      const cell = row * ${wanted.length};
      ${steps.join("\n")}
      if (bytes[at] === 13) at++;
      if (bytes[at] !== 10) break;
      lineEnds[row] = at++;
    }
    return row > firstRow ? row - firstRow : undefined;`;
}

function skipScalar(isString: boolean): string {
  const likely = isString
    ? `bytes[start] === ${QUOTE} && bytes[at = skipPlainText(bytes, view, start + 1)] === ${QUOTE} ? at + 1 : -1`
    : "skipNumber(bytes, start)";
  return `start = at; at = ${likely}; if (at < 0 && (at = scanner.likelyString(bytes, start, -1)) < 0) break;`;
}

/** `uses` are the kinds that it is wanted as, with their places in a row. */
function readScalar(sample: string, uses: readonly (readonly [Wanted["as"], number])[]): string | undefined {
  const isString = sample[0] === '"';
  const isWhole = /^\d+$/.test(sample);
  if (isString ? uses.some(([as]) => as === "number") : !/^[-\d]/.test(sample)) return undefined;
  const steps = isString
    ? [
        `if (bytes[at] !== ${QUOTE}) break;`,
        "start = at + 1;",
        `if (bytes[at = skipPlainText(bytes, view, start)] !== ${QUOTE}) break;`,
      ]
    : ["start = at;"];
  for (const [as, index] of uses) {
    const number = `numbers[cell + ${index}]`;
    const digits = `(at = readDigits(bytes, view, start, numbers, cell + ${index})) < 0`;
    const anyNumber = "(at = skipNumber(bytes, start)) < 0";
    if (as === "number")
      steps.push(`if (${digits} && (${anyNumber} || Number.isNaN(${number} = shortNumber(bytes, start, at)))) break;`);
    else if (as === "time" && isWhole) steps.push(`if (${digits}) break;`);
    else
      steps.push(
        isString ? "" : `if (${anyNumber}) break;`,
        as === "time" ? `${number} = NaN;` : "",
        noteSpan(index, "start", "at"),
      );
  }
  return [...steps, isString ? "at++;" : ""].join("\n");
}

function noteSpan(index: number, start: string, end: string): string {
  return `spans[2 * cell + ${2 * index}] = ${start}; spans[2 * cell + ${2 * index + 1}] = ${end};`;
}
