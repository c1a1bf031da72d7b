import { constants } from "node:os";
import { inspect } from "node:util";
import { MillraceError, messageOf } from "../model/errors.js";
import { logger } from "./logger.js";
import { userFrames } from "./user-stack.js";

export const EXIT_DONE = 0;
export const EXIT_FAILED = 1;
export const EXIT_USAGE = 2;

/** The status by which shells say that a signal ended a command. */
export function signalStatus(signal: NodeJS.Signals): number {
  return 128 + constants.signals[signal];
}

/**
 * Ends the process once what it printed has left, even if a pipeline holds a socket or a timer open.
 * A status set earlier that is not `EXIT_DONE` stands.
 */
export function exit(status: number): void {
  process.exitCode ||= status;
  process.stdout.write("", () => process.stderr.write("", () => process.exit()));
}

export function usageError(message: string): MillraceError {
  return new MillraceError("FIX_USAGE", message);
}

/** Tells the user what went wrong, and returns the exit status for it. */
export function reportFailure(error: unknown): number {
  if (isClosedPipe(error)) return EXIT_DONE;
  const code = MillraceError.is(error) ? error.code : undefined;
  const lines = process.env.MILLRACE_DEBUG ? [...explain(error), inspect(error)] : explain(error);
  logger.error(lines.join("\n"), { code });
  return code === "FIX_USAGE" ? EXIT_USAGE : EXIT_FAILED;
}

function explain(error: unknown): string[] {
  if (MillraceError.is(error)) {
    return error.code === "FIX_HANDLER" ? [error.message, ...userFrames(error.cause ?? error)] : [error.message];
  }
  // Either a callback of the user's threw outside any handler, or the fault is ours.
  const frames = userFrames(error);
  if (frames.length > 0) return [`uncaught error: ${messageOf(error)}`, ...frames];
  return [`unexpected error: ${messageOf(error)} (MILLRACE_DEBUG=1 shows where it came from)`];
}

/** The reader of our output has seen enough, as in `millrace ... | head`. A handler's own broken pipe is a failure. */
function isClosedPipe(error: unknown): boolean {
  const cause = MillraceError.is(error) && error.code !== "FIX_HANDLER" ? error.cause : undefined;
  return (cause as NodeJS.ErrnoException | undefined)?.code === "EPIPE";
}
