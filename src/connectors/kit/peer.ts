import { MillraceError, messageOf } from "../../model/errors.js";

const NOT_FOUND = new Set(["ERR_MODULE_NOT_FOUND", "MODULE_NOT_FOUND"]);

/**
 * Loads an optional peer dependency, or says which package to install. `load` holds the `import()`, so that the
 * compiler knows its type.
 *
 * @example
 * const { default: pg } = await loadPeer("pg", "The PostgreSQL sink", () => import("pg"));
 */
export async function loadPeer<T>(name: string, neededBy: string, load: () => Promise<T>): Promise<T> {
  try {
    return await load();
  } catch (cause) {
    const [reason = ""] = messageOf(cause).split("\n");
    // The same codes are given when the package is there but one of its own parts is not.
    const absent = NOT_FOUND.has((cause as NodeJS.ErrnoException).code ?? "") && reason.includes(`'${name}'`);
    const problem = absent
      ? `which is not installed; run "npm install ${name}" where millrace is installed`
      : `which failed to load (${reason}); install it again with "npm install ${name}", allowing its install scripts`;
    throw new MillraceError("FIX_USAGE", `${neededBy} needs the package ${name}, ${problem}`, { cause });
  }
}
