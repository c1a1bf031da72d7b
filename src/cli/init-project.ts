import { existsSync, lstatSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { MillraceError, messageOf } from "../model/errors.js";
import { usageError } from "./exit.js";

const PACKAGE_ROOT = resolve(fileURLToPath(new URL("../..", import.meta.url)));
const TEMPLATE = join(PACKAGE_ROOT, "templates", "project");
const TSCONFIG = {
  compilerOptions: {
    target: "es2023",
    module: "nodenext",
    types: ["node"],
    strict: true,
    skipLibCheck: true,
    noEmit: true,
  },
};

interface Manifest {
  readonly version: string;
  readonly dependencies?: Readonly<Record<string, string>>;
  readonly devDependencies?: Readonly<Record<string, string>>;
}

/** Writes all of a new project's files or none, and returns their names. */
export function writeProject(folder: string): string[] {
  if (folder === "") throw usageError("the folder's name is empty; leave it out to use this one");
  const files = projectFiles(basename(resolve(folder)));
  const written: string[] = [];
  try {
    refuseClashes(folder, [...files.keys()]);
    mkdirSync(folder, { recursive: true });
    for (const [name, text] of files) {
      writeFileSync(join(folder, name), text, { flag: "wx" });
      written.push(name);
    }
    return written;
  } catch (cause) {
    for (const name of written) rmSync(join(folder, name), { force: true });
    if (MillraceError.is(cause)) throw cause;
    throw new MillraceError("FIX_OUTPUT", `cannot write a project in ${folder}: ${messageOf(cause)}`, { cause });
  }
}

/** How a new project asks npm for the copy of Millrace at `root`, which need not have come from a registry. */
export function dependencyOn(root: string): string {
  if (basename(dirname(root)) !== "node_modules") return `file:${root}`;
  const host = resolve(root, "../..");
  const asked = existsSync(join(host, "package.json")) ? manifestIn(host) : undefined;
  const spec = asked?.dependencies?.millrace ?? asked?.devDependencies?.millrace ?? `^${manifestIn(root).version}`;
  return spec.startsWith("file:") ? `file:${resolve(host, spec.slice("file:".length))}` : spec;
}

function refuseClashes(folder: string, names: readonly string[]): void {
  if (existsSync(folder) && !statSync(folder).isDirectory()) throw usageError(`${folder} is a file; name a folder`);
  const taken = names.filter((name) => lstatSync(join(folder, name), { throwIfNoEntry: false }));
  if (taken.length === 0) return;
  const wayOut = 'name a new folder, as in "millrace init spend"';
  throw usageError(`${resolve(folder)} already has ${taken.join(", ")}, so nothing was written; ${wayOut}`);
}

function projectFiles(folderName: string): Map<string, string> {
  const { dependencies, devDependencies } = manifestIn(PACKAGE_ROOT);
  const versions = { ...dependencies, ...devDependencies };
  const manifest = {
    name:
      folderName
        .toLowerCase()
        .match(/[a-z\d]+/g)
        ?.join("-") ?? "pipeline",
    private: true,
    type: "module",
    scripts: { start: "millrace run pipeline.ts", test: "jiti spend.test.ts", typecheck: "tsc" },
    dependencies: { millrace: dependencyOn(PACKAGE_ROOT) },
    devDependencies: Object.fromEntries(["@types/node", "jiti", "typescript"].map((name) => [name, versions[name]])),
  };
  return new Map([
    ...readdirSync(TEMPLATE).map((name) => [name, readFileSync(join(TEMPLATE, name), "utf8")] as const),
    ["package.json", `${JSON.stringify(manifest, null, 2)}\n`],
    ["tsconfig.json", `${JSON.stringify(TSCONFIG, null, 2)}\n`],
    // npm leaves a file of this name out of a package, so it cannot be in the template.
    [".gitignore", "node_modules/\nstate/\nlate.ndjson\n"],
  ]);
}

function manifestIn(folder: string): Manifest {
  return JSON.parse(readFileSync(join(folder, "package.json"), "utf8")) as Manifest;
}
