import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { fileURLToPath } from "node:url";
import { onTestFinished } from "vitest";

export const PROJECT_ROOT = fileURLToPath(new URL("../..", import.meta.url));
/** The built command; `npm test` builds it first. */
export const COMMAND_PATH = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));

/** An `.mjs` pipeline that imports the library from here need not be compiled, so its job starts sooner. */
export const LIBRARY_URL = new URL("../../dist/index.js", import.meta.url).href;

/** A string is split at its spaces. */
export type Arguments = string | readonly string[];

export interface CommandOptions {
  readonly cwd?: string;
  readonly env?: Readonly<Record<string, string>>;
}

export interface Outcome {
  /** Null when a signal ended the process. */
  readonly status: number | null;
  readonly signal: NodeJS.Signals | null;
  readonly stdout: string;
  readonly stderr: string;
}

export interface RunningCommand {
  readonly child: ChildProcessWithoutNullStreams;
  /** What has been printed so far, for `expect.poll`. */
  readonly printed: { readonly stdout: string; readonly stderr: string };
  readonly outcome: Promise<Outcome>;
}

/**
 * Starts the command with its stdin open. It is killed if it outlives the current test.
 *
 * @example
 * const { child, outcome } = startMillrace("aggregate a.ndjson --follow", { cwd });
 * child.kill("SIGKILL");
 * await outcome;
 */
export function startMillrace(args: Arguments, options: CommandOptions = {}): RunningCommand {
  const words = typeof args === "string" ? args.split(" ").filter(Boolean) : args;
  // A zone with an odd offset exposes any result that depends on the machine's zone.
  const env = { ...process.env, TZ: "Asia/Tehran", ...options.env };
  const child = spawn(process.execPath, [COMMAND_PATH, ...words], { cwd: options.cwd, env });
  const printed = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"] as const) {
    child[name].setEncoding("utf8").on("data", (text: string) => {
      printed[name] += text;
    });
  }
  child.stdin.on("error", () => {}); // The command may rightly end before it has read its input.
  const outcome = new Promise<Outcome>((resolve, reject) => {
    child.on("error", reject).on("close", (status, signal) => resolve({ status, signal, ...printed }));
  });
  onTestFinished(async () => {
    child.kill("SIGKILL");
    await outcome;
  });
  return { child, printed, outcome };
}

/**
 * Runs the command to its end.
 *
 * @example
 * const { status, stdout } = await millrace("aggregate a.csv --key k", { cwd });
 */
export function millrace(
  args: Arguments,
  options: CommandOptions & { readonly stdin?: string | Uint8Array } = {},
): Promise<Outcome> {
  const { child, outcome } = startMillrace(args, options);
  child.stdin.end(options.stdin);
  return outcome;
}

export function linesOf(text: string): string[] {
  return text.split("\n").filter(Boolean);
}

export function jsonLinesOf(text: string): Record<string, unknown>[] {
  return linesOf(text).map((line) => JSON.parse(line));
}
