import { fstatSync } from "node:fs";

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

/**
 * One line at the foot of a terminal, redrawn in place. It watches the streams' `write`, so that it can step aside
 * for whatever else is printed, be it results, a warning or a handler's `console.log`.
 */
export class StatusLine {
  private readonly draw: (text: string) => void;
  private readonly unwatch: (() => void)[] = [];
  private visible = false;
  private midLine = false;
  private closed = false;

  constructor(
    private readonly terminal: OutputStream,
    results: OutputStream,
  ) {
    this.draw = terminal.write.bind(terminal);
    this.beforeWrite(terminal, (chunk) => this.stepAside(chunk));
    if (results.isTTY) this.beforeWrite(results, (chunk) => this.stepAside(chunk));
    // The program at the other end of a pipe may print to this terminal at moments that we cannot see.
    else if (isPipe(results)) this.beforeWrite(results, () => this.close());
  }

  show(text: string): void {
    if (this.closed || this.midLine) return;
    // A line that wrapped could not be erased.
    this.draw(ERASE_LINE + text.slice(0, (this.terminal.columns || 80) - 1));
    this.visible = true;
  }

  close(): void {
    this.erase();
    this.closed = true;
    for (const unwatch of this.unwatch.splice(0)) unwatch();
  }

  private stepAside(chunk: string | Uint8Array): void {
    this.erase();
    if (chunk.length > 0) this.midLine = chunk.at(-1) !== (typeof chunk === "string" ? "\n" : NEWLINE);
  }

  private erase(): void {
    if (this.visible) this.draw(ERASE_LINE);
    this.visible = false;
  }

  private beforeWrite(stream: OutputStream, listener: (chunk: string | Uint8Array) => void): void {
    const write: Write = stream.write;
    stream.write = (chunk, ...rest: unknown[]) => {
      listener(chunk);
      return write.call(stream, chunk, ...rest);
    };
    this.unwatch.push(() => {
      stream.write = write;
    });
  }
}

function isPipe({ fd }: OutputStream): boolean {
  const stats = fstatSync(fd);
  return stats.isFIFO() || stats.isSocket();
}
