import { fstatSync } from "node:fs";
import { logger } from "./logger.js";

const ERASE_LINE = "\r\x1b[K";
const NEWLINE = 0x0a;

type Write = (chunk: string | Uint8Array, ...rest: unknown[]) => boolean;

/** What is used of `process.stdout` and `process.stderr`. */
export interface OutputStream {
  readonly fd: number;
  readonly isTTY?: boolean;
  readonly columns?: number;
  write(chunk: string | Uint8Array): boolean;
}

export function wantsStatusLine(): boolean {
  return logger.showsProgress && process.stderr.isTTY === true && process.env.TERM !== "dumb";
}

/** For a process that shares a terminal with another's `StatusLine`, which is drawn again at its next update. */
export function clearStatusLineBeforePrinting(terminal: OutputStream, results: OutputStream): void {
  const print = terminal.write.bind(terminal);
  let midLine = false;
  for (const stream of results.isTTY ? [terminal, results] : [terminal]) {
    const write: Write = stream.write;
    stream.write = (chunk, ...rest: unknown[]) => {
      if (chunk.length > 0 && !midLine) print(ERASE_LINE);
      if (chunk.length > 0) midLine = !endsLine(chunk);
      return write.call(stream, chunk, ...rest);
    };
  }
}

/**
 * One line at the foot of a terminal, redrawn in place. It watches the streams' `write`, so that it can step aside
 * for whatever else is printed, be it results, a warning or a handler's `console.log`.
 */
export class StatusLine {
  private readonly print: (text: string) => void;
  private readonly unwatch: (() => void)[] = [];
  private text = "";
  private visible = false;
  private midLine = false;
  private closed = false;

  constructor(
    private readonly terminal: OutputStream,
    private readonly results: OutputStream,
  ) {
    this.print = terminal.write.bind(terminal);
    this.aroundWrite(terminal, (chunk) => this.stepAside(chunk));
    if (results.isTTY) this.aroundWrite(results, (chunk) => this.stepAside(chunk));
    // The program at the other end of a pipe may print to this terminal at moments that we cannot see.
    else if (isPipe(results)) this.aroundWrite(results, () => this.close());
  }

  show(text: string): void {
    this.text = text;
    this.draw();
  }

  /** Another process may have written to our stdout. */
  noteUnseenResults(): void {
    if (!this.closed && !this.results.isTTY && isPipe(this.results)) this.close();
  }

  close(): void {
    this.erase();
    this.closed = true;
    for (const unwatch of this.unwatch.splice(0)) unwatch();
  }

  private stepAside(chunk: string | Uint8Array): void {
    this.erase();
    if (chunk.length > 0) this.midLine = !endsLine(chunk);
  }

  private draw(): void {
    if (this.closed || this.midLine || this.text === "") return;
    // A line that wrapped could not be erased.
    this.print(ERASE_LINE + this.text.slice(0, (this.terminal.columns || 80) - 1));
    this.visible = true;
  }

  private erase(): void {
    if (this.visible) this.print(ERASE_LINE);
    this.visible = false;
  }

  private aroundWrite(stream: OutputStream, before: (chunk: string | Uint8Array) => void): void {
    const write: Write = stream.write;
    stream.write = (chunk, ...rest: unknown[]) => {
      before(chunk);
      const hasRoom = write.call(stream, chunk, ...rest);
      this.draw();
      return hasRoom;
    };
    this.unwatch.push(() => {
      stream.write = write;
    });
  }
}

function endsLine(chunk: string | Uint8Array): boolean {
  return chunk.at(-1) === (typeof chunk === "string" ? "\n" : NEWLINE);
}

function isPipe({ fd }: OutputStream): boolean {
  const stats = fstatSync(fd);
  return stats.isFIFO() || stats.isSocket();
}
