import { oneLine } from "../model/one-line.js";

/** From the least grave. */
export const LOG_LEVELS = ["info", "warn", "error"] as const;
export const LOG_FORMATS = ["plain", "json"] as const;

type Level = (typeof LOG_LEVELS)[number];

export interface LogFlags {
  readonly logFormat?: (typeof LOG_FORMATS)[number];
  readonly logLevel?: Level;
}

/** What a JSON line has besides its time, level and message. */
type Fields = Readonly<Record<string, unknown>>;

/** Writes a command's messages. No text in one, which may quote users' data, can pass for another. */
export class Logger {
  #flags: LogFlags = {};
  #context: Fields = {};
  readonly #write: (text: string) => void;

  constructor(write: (text: string) => void) {
    this.#write = write;
  }

  /** Whether a person is to be shown how the job gets on. */
  get showsProgress(): boolean {
    return this.#flags.logFormat !== "json" && this.#wants("info");
  }

  configure(flags: LogFlags): void {
    this.#flags = flags;
  }

  /** Adds these to every later JSON line. */
  identify(fields: Fields): void {
    this.#context = { ...this.#context, ...fields };
  }

  info(lines: readonly string[], fields?: Fields): void {
    this.#log("info", lines.join("\n"), lines, fields);
  }

  readonly warn = (message: string, worker?: string): void => {
    if (worker === undefined) this.#log("warn", message, [`millrace: ${message}`]);
    else this.#log("warn", message, [`millrace: [${worker}] ${message}`], { worker });
  };

  /** The message may have several lines, such as a stack's. Those after the first are indented. */
  error(message: string, fields?: Fields): void {
    this.#log("error", message, `millrace: ${message}`.replace(/\n(?! )/g, "\n  ").split("\n"), fields);
  }

  #wants(level: Level): boolean {
    return LOG_LEVELS.indexOf(level) >= LOG_LEVELS.indexOf(this.#flags.logLevel ?? "info");
  }

  #log(level: Level, message: string, plainLines: readonly string[], fields?: Fields): void {
    if (!this.#wants(level)) return;
    const lines =
      this.#flags.logFormat === "json"
        ? [JSON.stringify({ time: new Date().toISOString(), level, message, ...this.#context, ...fields })]
        : plainLines;
    // One write, since workers share the stream.
    this.#write(`${lines.map(oneLine).join("\n")}\n`);
  }
}

export const logger = new Logger((text) => process.stderr.write(text));
