import type { Connection } from "./connection.js";
import type { Line } from "./copy-lines.js";
import { isRefusal, reasonOf } from "./failures.js";
import type { RowWriter } from "./row-writer.js";

export interface RefusedLine extends Line {
  readonly reason: string;
}

/**
 * Writes the lines that the table takes, in order, and yields the others. The server says that a statement failed,
 * not reliably for which row, so a run of lines is halved when it fails and doubled when it does not: one bad line
 * in n costs O(log n) statements, and n bad lines cost n.
 */
export async function* sift(
  connection: Connection,
  writer: RowWriter,
  lines: readonly Line[],
): AsyncGenerator<RefusedLine> {
  for (let start = 0, length = lines.length; start < lines.length; ) {
    const run = lines.slice(start, start + length);
    const reason = await attempt(connection, writer, Buffer.concat(run.map(({ bytes }) => bytes)));
    if (reason === undefined) {
      start += run.length;
      length = 2 * run.length;
    } else if (run.length > 1) length = run.length >> 1;
    else yield { ...lines[start++]!, reason };
  }
}

/** Writes all of the lines, or none and says why. */
async function attempt(connection: Connection, writer: RowWriter, lines: Uint8Array): Promise<string | undefined> {
  await connection.query(`SAVEPOINT attempt; ${writer.reset}`);
  try {
    await writer.write(connection, [lines]);
  } catch (error) {
    if (!isRefusal(error)) throw error;
    await connection.query("ROLLBACK TO attempt; RELEASE attempt");
    return reasonOf(error);
  }
  await connection.query("RELEASE attempt");
  return undefined;
}
