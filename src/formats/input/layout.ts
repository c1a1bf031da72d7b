import { MillraceError } from "../../model/errors.js";
import { isLogLine, LOG_COLUMNS } from "./access-log.js";
import { DELIMITER_LINE, findHeader, looksLikeData } from "./csv/find-header.js";

export const INPUT_FORMATS = ["ndjson", "json", "csv", "log"] as const;
export type InputFormat = (typeof INPUT_FORMATS)[number];

/** How a file is laid out. Detected once, from its start, and then stored with its position. */
export interface Layout {
  readonly format: InputFormat;
  /** The byte that ends a line. */
  readonly newline: number;
  /** Empty for JSON. */
  readonly columns: readonly string[];
  readonly delimiter?: string;
}

export interface Detection {
  readonly layout: Layout;
  /** What comes before the records: a byte-order mark, titles, the header. */
  readonly skipBytes: number;
  readonly skipLines: number;
  readonly warning?: string;
}

export interface LayoutClues {
  readonly file: string;
  readonly format: InputFormat | undefined;
  readonly hasRecordsPath: boolean;
  readonly paths: readonly string[];
}

/**
 * What follows the bytes in hand. `"more"` can be had by asking. After a `"pause"` more may come at any moment, after
 * `"open"` in a later run, and after the `"end"` never.
 */
export type Beyond = "more" | "pause" | "open" | "end";

export const [LF, CR] = [10, 13];
const SAMPLE_LINES = 50;
/** A live table is given this many lines to come to a header that names the fields in use. */
const PATIENCE_LINES = 8;
const FORMAT_BY_EXTENSION: Readonly<Record<string, InputFormat>> = {
  ndjson: "ndjson",
  jsonl: "ndjson",
  json: "json",
  csv: "csv",
  tsv: "csv",
  log: "log",
};

/** Undefined until the start of the file shows enough. */
export function detectLayout(bytes: Buffer, beyond: Beyond, clues: LayoutClues): Detection | undefined {
  const bomBytes = bytes[0] === 0xef && bytes[1] === 0xbb && bytes[2] === 0xbf ? 3 : 0;
  const start = bytes.toString("latin1", bomBytes, bomBytes + 64 * 1024);
  refuseBinary(start, clues.file);
  const newline = (start.match(/\r(?=[^\r\n])/g)?.length ?? 0) > (start.match(/\n/g)?.length ?? 0) ? CR : LF;

  const lines: string[] = [];
  const lineEnds: number[] = [];
  for (let at = bomBytes, filled = 0; at < bytes.length && filled < SAMPLE_LINES; at = lineEnds.at(-1)!) {
    const end = bytes.indexOf(newline, at);
    if (end < 0 && beyond !== "end") break;
    lineEnds.push(end < 0 ? bytes.length : end + 1);
    lines.push(bytes.toString("utf8", at, end < 0 ? bytes.length : end));
    if (lines.at(-1)!.trim() !== "") filled++;
  }

  const filled = lines.map((line) => line.trim()).filter(Boolean);
  const format = clues.format ?? (clues.hasRecordsPath ? "json" : formatOf(filled, start.trimStart(), clues.file));
  if (format === undefined || (start.trim() === "" && filled.length === 0)) return undefined;
  if (format !== "csv") {
    return {
      layout: { format, newline, columns: format === "log" ? LOG_COLUMNS : [] },
      skipBytes: bomBytes,
      skipLines: 0,
    };
  }

  const header = findHeader(lines, clues.paths);
  if (!header) return undefined;
  const convincing = header.rowsBelow > 0 && header.hits === clues.paths.length;
  const wait = beyond === "open" ? header.rowsBelow === 0 : beyond !== "end" && filled.length < PATIENCE_LINES;
  if (wait && !convincing) return undefined;
  const { columns, delimiter, firstLine, endLine } = header;
  const titled = lines.slice(0, firstLine).some((line) => /[^\s,;|"]/.test(line) && !DELIMITER_LINE.test(line));
  const headless =
    header.hits === 0 && looksLikeData(columns) && "this row is taken as the header, but looks like data";
  const warning = headless || (titled && "this row is the header; the lines above it are skipped");
  return {
    layout: { format, newline, columns, delimiter },
    skipBytes: lineEnds[endLine - 1]!,
    skipLines: endLine,
    ...(warning && { warning: `${clues.file}:${firstLine + 1}: ${warning}` }),
  };
}

/** The content decides, so that one broken line or a wrong extension does not; the extension breaks ties. */
function formatOf(lines: readonly string[], start: string, file: string): InputFormat | undefined {
  const named =
    FORMAT_BY_EXTENSION[
      /\.(ndjson|jsonl|json|csv|tsv|log)(?:[.-][\d.-]*)?(?:\.?gz)?$/i.exec(file)?.[1]?.toLowerCase() ?? ""
    ];
  const [first, second] = lines;
  if (/^\[\s*[{\]]/.test(start) || first === "[") return "json";
  if (first === undefined) return undefined;
  const isTag = /^\[[^\]"]*[a-z:][^\]"]*\]/i.test(first.slice(0, 100)); // Such as [INFO] or [Order Id].
  if (first.startsWith("[") && named !== "csv" && !isTag) {
    return named === "ndjson" && first.endsWith("]") && second !== undefined ? "ndjson" : "json";
  }
  if (first.startsWith("{") && !first.endsWith("}")) {
    // Either a document that spans lines, or a broken first record.
    if (first === "{" || first.endsWith("[") || second?.startsWith('"')) return "json";
  }
  const most = (count: number): boolean => count * 2 >= lines.length;
  if (/^\{\s*["}]/.test(first) || most(lines.filter((line) => /^\{\s*["}]/.test(line)).length)) {
    return named === "json" && lines.slice(1).some((line) => line.startsWith("[")) ? "json" : "ndjson";
  }
  if (isLogLine(first) || most(lines.filter(isLogLine).length)) return "log";
  return named === "log" && /[,;\t|]/.test(first) && !first.includes(" [") ? "csv" : (named ?? "csv");
}

const BINARY_KINDS: readonly (readonly [signature: string, kind: string])[] = [
  ["PK\x03\x04", "a zip archive or a workbook; unpack it, or save the sheet as CSV"],
  ["PAR1\x15", "a Parquet file; export it as CSV or NDJSON"],
  ["\x28\xb5\x2f\xfd", "compressed with zstd; pipe it in with zstdcat FILE | millrace aggregate -"],
  ["\xfd7zXZ", "compressed with xz; pipe it in with xzcat FILE | millrace aggregate -"],
  ["BZh91AY", "compressed with bzip2; pipe it in with bzcat FILE | millrace aggregate -"],
];

function refuseBinary(start: string, file: string): void {
  const head = start.slice(0, 256);
  const unknown = (head.split("\0").length - 1) * 4 > head.length;
  const kind =
    BINARY_KINDS.find(([signature]) => head.startsWith(signature))?.[1] ??
    (unknown && "not text in UTF-8, or in UTF-16 with a byte-order mark; save it as UTF-8");
  if (kind) throw new MillraceError("FIX_INPUT", `${file} is ${kind}`);
}
