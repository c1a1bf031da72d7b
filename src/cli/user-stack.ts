import { sep } from "node:path";
import { fileURLToPath } from "node:url";

const OWN_CODE = new URL("..", import.meta.url);
/** A frame holds a file URL or a path, depending on how its module was loaded. */
const NOT_THE_USERS = [OWN_CODE.href, fileURLToPath(OWN_CODE), `${sep}node_modules${sep}jiti${sep}`];
const FRAME = /^\s+at (?:.*? \()?(.+:\d+:\d+)\)?$/;

/** The lines of an error's stack that lie in the user's code, or in packages that it called. */
export function userFrames(error: unknown): string[] {
  const stack = error instanceof Error ? (error.stack ?? "") : "";
  const frames = stack.split("\n").filter(isUserFrame);
  // A package below the user's outermost frame was called by Millrace.
  return frames.slice(0, frames.findLastIndex(isOutsidePackages) + 1);
}

/** `file:line:column` of the innermost frame that the user wrote. */
export function userLocation(error: unknown): string | undefined {
  return FRAME.exec(userFrames(error).find(isOutsidePackages) ?? "")?.[1];
}

function isUserFrame(line: string): boolean {
  const location = FRAME.exec(line)?.[1];
  if (location === undefined || /^(async )?node:/.test(location)) return false;
  return !NOT_THE_USERS.some((place) => location.includes(place));
}

function isOutsidePackages(frame: string): boolean {
  return !/[\\/]node_modules[\\/]/.test(frame);
}
