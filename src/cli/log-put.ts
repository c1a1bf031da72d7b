import { CallError, type LogReceipt, type LogWriter } from "../client/index.js";
import { MillraceError } from "../model/errors.js";
import { counted } from "../model/wording.js";
import { usageError } from "./exit.js";
import type { ClientFlags } from "./job-client.js";
import { readJsonLines, requireFile } from "./json-lines.js";
import { withLogs } from "./log-client.js";
import { logger } from "./logger.js";
import { timeIn } from "./time-flag.js";

interface PutFlags extends ClientFlags {
  readonly key?: string;
  readonly time?: string;
  readonly producer?: string;
  readonly sequence?: number;
  readonly watermark?: string;
  readonly end?: boolean;
  readonly quiet?: boolean;
}

export async function putRecords(log: string, files: readonly string[], flags: PutFlags): Promise<void> {
  const { producer, sequence, end } = flags;
  if (producer === undefined && (sequence ?? flags.watermark ?? end) !== undefined) {
    throw usageError("--sequence, --watermark and --end belong to a producer; name one with --producer");
  }
  const watermark = flags.watermark === undefined ? undefined : timeIn(flags.watermark, "--watermark");
  for (const path of files) if (path !== "-") requireFile(path);

  await withLogs(flags, async (logs) => {
    const onReceipt = flags.quiet ? undefined : printPlaces;
    const writer = logs.writer(await logs.describe(log), { producer, sequence, onReceipt });
    const putAll = async (onFailure: (error: unknown) => void): Promise<void> => {
      try {
        for (const path of files.length > 0 ? files : ["-"]) await putFile(writer, path, flags, onFailure);
        if (watermark !== undefined) writer.watermark(watermark);
        if (end) await writer.end();
      } finally {
        // What came before a bad line is committed first, so that the message can say where to go on from.
        await writer.close();
      }
    };
    try {
      // It fails as soon as the writer does, even while it waits for more input.
      await new Promise((resolve, reject) => putAll(reject).then(resolve, reject));
    } catch (error) {
      throw explain(error, writer, sequence !== undefined);
    }
    logger.info([`${summaryOf(writer)}.`]);
  });
}

async function putFile(
  writer: LogWriter,
  path: string,
  { key, time }: PutFlags,
  onFailure: (error: unknown) => void,
): Promise<void> {
  for await (const { file, jsons, lineNumbers, ids, timestamps } of readJsonLines(path, key, time)) {
    let index = 0;
    try {
      for (; index < jsons.length; index++) {
        const timestamp = time === undefined ? undefined : timestamps[index];
        writer.add({ key: ids[index] ?? "", data: jsons[index]!, timestamp });
      }
    } catch (error) {
      if (!(error instanceof CallError) || error.record === undefined) throw error;
      const problem = error.message.replace(/^record \d+/, () => `${file}:${lineNumbers[index]}`);
      throw new MillraceError(error.code, problem, { cause: error });
    }
    writer.flush().catch(onFailure);
    await writer.ready();
  }
}

function printPlaces({ shards, sequences }: LogReceipt): void {
  const lines = shards.map((shard, index) => `{"shard":${shard || null},"sequence":${sequences[index] || null}}\n`);
  process.stdout.write(lines.join(""));
}

/** Adds what became of the records before the failure. */
function explain(error: unknown, writer: LogWriter, isNumbered: boolean): unknown {
  if (!MillraceError.is(error)) return error;
  const isInDoubt = error instanceof CallError && error.status === "UNAVAILABLE";
  if (writer.committed === 0 && !isInDoubt) return error;
  const outcome = `${summaryOf(writer)} before that${isInDoubt ? ", and perhaps some more" : ""}.`;
  const advice = isNumbered
    ? "The same command can be run again: each record is stored once."
    : "Without --producer and --sequence, putting those again would store them twice.";
  return new MillraceError(error.code, `${error.message}\n${outcome} ${advice}`, { cause: error });
}

function summaryOf({ committed, duplicates }: LogWriter): string {
  const records = `${counted(committed, "record")} committed`;
  return duplicates === 0 ? records : `${records} (${counted(duplicates)} of them stored before)`;
}
