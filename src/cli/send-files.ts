import { CallError, type Receipt, type Sender } from "../client/index.js";
import { MillraceError } from "../model/errors.js";
import { counted } from "../model/wording.js";
import { type ClientFlags, connectToJob } from "./job-client.js";
import { readJsonLines, requireFile } from "./json-lines.js";
import { logger } from "./logger.js";
import { timeIn } from "./time-flag.js";

export interface SendFlags extends ClientFlags {
  readonly source?: string;
  readonly id?: string;
  readonly producer?: string;
  readonly watermark?: string;
}

/** Where some consecutive records came from. */
interface Origin {
  readonly file: string;
  readonly firstRecord: number;
  readonly lineNumbers: readonly number[];
}

export async function sendFiles(paths: readonly string[], flags: SendFlags): Promise<void> {
  const { source, producer, id } = flags;
  const watermark = flags.watermark === undefined ? undefined : timeIn(flags.watermark, "--watermark");
  for (const path of paths) if (path !== "-") requireFile(path);
  const client = await connectToJob(flags);
  const sequence = producer !== undefined && id === undefined ? 1 : undefined;
  const upload = new Upload(client.sender({ source, producer, sequence }), id);
  try {
    logger.info([`${summaryOf(await upload.run(paths, watermark))}.`]);
  } catch (error) {
    throw upload.explain(error, (producer ?? id) !== undefined);
  } finally {
    client.close();
  }
}

class Upload {
  readonly #sender: Sender<unknown>;
  readonly #idField: string | undefined;
  /** Of the records that are not known to be committed. */
  readonly #origins: Origin[] = [];
  #added = 0;

  constructor(sender: Sender<unknown>, idField: string | undefined) {
    this.#sender = sender;
    this.#idField = idField;
  }

  /** It fails as soon as the sender does, even while it waits for more input. */
  run(paths: readonly string[], watermark: number | undefined): Promise<Receipt> {
    return new Promise((resolve, reject) => {
      const sendAll = async (): Promise<void> => {
        for (const path of paths) await this.#sendFile(path, reject);
        if (watermark !== undefined) this.#sender.watermark(watermark);
      };
      // What came before a bad line is committed first, so that the message can say where to go on from.
      sendAll()
        .finally(() => this.#sender.close())
        .then(() => resolve(this.#sender.receipt), reject);
    });
  }

  /** Names a refused record by file and line, and says what became of the others. */
  explain(error: unknown, countsOnce: boolean): unknown {
    if (!MillraceError.is(error) || error.code === "FIX_USAGE") return error;
    const record = error instanceof CallError ? (error.record ?? -1) : -1;
    const origin = this.#origins.findLast(({ firstRecord }) => firstRecord <= record);
    const place = origin && `${origin.file}:${origin.lineNumbers[record - origin.firstRecord]}`;
    const problem = place ? error.message.replace(/^record \d+/, () => place) : error.message;
    const inDoubt = error instanceof CallError && error.status === "UNAVAILABLE" && this.#added > this.#committed;
    const outcome = `${summaryOf(this.#sender.receipt)} before that${inDoubt ? ", and perhaps some more" : ""}.`;
    const advice = countsOnce
      ? " The same command can be run again: each record counts once."
      : " Without --id or --producer, sending those again would count them twice.";
    const message = `${problem}\n${outcome}${inDoubt || this.#committed > 0 ? advice : ""}`;
    return new MillraceError(error.code, message, { cause: error });
  }

  get #committed(): number {
    return this.#sender.receipt.accepted + this.#sender.receipt.duplicates;
  }

  async #sendFile(path: string, onFailure: (error: unknown) => void): Promise<void> {
    const sender = this.#sender;
    for await (const { file, jsons, lineNumbers, ids } of readJsonLines(path, this.#idField)) {
      while (this.#origins.length > 1 && this.#origins[1]!.firstRecord <= this.#committed) this.#origins.shift();
      this.#origins.push({ file, firstRecord: this.#added, lineNumbers });
      for (let index = 0; index < jsons.length; index++, this.#added++)
        sender.add({ json: jsons[index]!, id: ids[index] });
      sender.flush().catch(onFailure);
      await sender.ready();
    }
  }
}

function summaryOf({ accepted, duplicates }: Receipt): string {
  const records = `${counted(accepted + duplicates, "record")} committed`;
  return duplicates === 0 ? records : `${records} (${counted(accepted)} new, ${counted(duplicates)} duplicate)`;
}
