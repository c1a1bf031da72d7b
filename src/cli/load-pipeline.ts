import { existsSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import * as library from "../index.js";
import { MillraceError, messageOf } from "../model/errors.js";
import { usageError } from "./exit.js";
import type { Runnable } from "./runnable.js";
import { userLocation } from "./user-stack.js";

const require = createRequire(import.meta.url);
// To import it, Node would first scan all of its CommonJS text for exports.
const { createJiti } = require("jiti") as typeof import("jiti");

const MANIFEST = new URL("../../package.json", import.meta.url);

/** Imports a TypeScript or JavaScript file, ESM or CommonJS, and returns the pipeline that it exports. */
export async function loadPipeline(path: string): Promise<Runnable> {
  const stats = existsSync(path) ? statSync(path) : undefined;
  if (!stats?.isFile()) {
    throw usageError(`${path}: ${stats ? "is not a file" : "no such file"}; name the file that exports the pipeline`);
  }
  if (!/\.[cm]?[jt]sx?$/.test(path)) {
    throw usageError(`${path} is not a TypeScript or JavaScript file; for a data file, use "millrace aggregate"`);
  }
  // As a virtual module the library is loaded once, even by `require`, for which jiti would compile a second copy.
  const jiti = createJiti(import.meta.url, { alias: entryPoints(), virtualModules: { millrace: library } });
  let exported: unknown;
  try {
    exported = await jiti.import(resolve(path), { default: true });
  } catch (error) {
    throw loadFailure(path, error);
  }
  if (isRunnable(exported)) return exported;
  throw usageError(
    `${path} has no pipeline as its default export; end it with "export default app", where app = pipeline("name")`,
  );
}

/** The package's public names, each with its file in this copy: the engine that runs a pipeline also built it. */
function entryPoints(): Record<string, string> {
  const { exports } = require(fileURLToPath(MANIFEST)) as {
    exports: Record<string, string | { default: string }>;
  };
  return Object.fromEntries(
    Object.entries(exports).map(([subpath, target]) => [
      `millrace${subpath.slice(1)}`,
      fileURLToPath(new URL(typeof target === "string" ? target : target.default, MANIFEST)),
    ]),
  );
}

function isRunnable(value: unknown): value is Runnable {
  const candidate = value as Partial<Runnable> | null | undefined;
  return typeof candidate?.run === "function" && typeof candidate.topology === "function";
}

function loadFailure(path: string, error: unknown): MillraceError {
  const message = messageOf(error);
  // jiti puts a syntax error's place on the message's last line, and a missing module's importers below the first.
  const [, syntaxProblem, syntaxPlace] = /^ParseError: (.*?)\s*\n\s*(.+:\d+:\d+)$/s.exec(message) ?? [];
  const problem = syntaxProblem ? `syntax error: ${syntaxProblem}` : message.replace(/\nRequire stack:.*/s, "");
  const code = MillraceError.is(error) ? error.code : "FIX_USAGE";
  return new MillraceError(code, `${syntaxPlace ?? userLocation(error) ?? path}: ${problem}`, { cause: error });
}
