import { MAX_RECORD_BYTES } from "../../formats/input/limits.js";
import type { Message } from "../kit/source-types.js";

const [LF, CR] = [10, 13];
const BYTE_ORDER_MARK = Buffer.from("\ufeff");

/** Makes a message of each line that is not empty, however the text is cut into pieces. */
export class LineSplitter {
  /** The start of the next line. Past the limit on a record, no more of it is kept than shows that. */
  #open: Buffer[] = [];
  #openBytes = 0;

  /** Both count whole lines only, from the start of the text. */
  constructor(
    public sizeBytes: number,
    public lines: number,
  ) {}

  split(pieces: readonly (Uint8Array | string)[]): Message[] {
    const messages: Message[] = [];
    const bytes = Buffer.concat(pieces.map((piece) => (typeof piece === "string" ? Buffer.from(piece) : piece)));
    let start = 0;
    for (let end = bytes.indexOf(LF); end >= 0; start = end + 1, end = bytes.indexOf(LF, start)) {
      this.#finishLine(bytes.subarray(start, end), messages);
      this.sizeBytes++;
    }
    if (start < bytes.length && this.#openBytes <= 2 * MAX_RECORD_BYTES) this.#open.push(bytes.subarray(start));
    this.#openBytes += bytes.length - start;
    return messages;
  }

  /** A last line needs no line break. */
  end(): Message[] {
    const messages: Message[] = [];
    if (this.#openBytes > 0) this.#finishLine(Buffer.alloc(0), messages);
    return messages;
  }

  #finishLine(rest: Buffer, messages: Message[]): void {
    let value = this.#openBytes === 0 ? rest : Buffer.concat([...this.#open.splice(0), rest]);
    if (this.sizeBytes === 0 && BYTE_ORDER_MARK.equals(value.subarray(0, 3))) value = value.subarray(3);
    if (value[value.length - 1] === CR) value = value.subarray(0, -1);
    this.sizeBytes += this.#openBytes + rest.length;
    this.#openBytes = 0;
    this.lines++;
    if (value.length > 0) messages.push({ value, offset: this.lines });
  }
}
