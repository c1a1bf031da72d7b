import { existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, resolve } from "node:path";
import type * as Protobuf from "protobufjs";
import { MillraceError, messageOf } from "../../model/errors.js";
import { quoted, quotedList } from "../input/fault.js";

const require = createRequire(import.meta.url);

/** Synchronous, so that a mistake shows when the pipeline is built. The name may leave out its package. */
export function loadType(file: string, typeName: string, include: readonly string[]): Protobuf.Type {
  const library = require("protobufjs") as typeof Protobuf;
  const root = new library.Root();
  const loaded = new Set<string>();
  const load = (path: string): void => {
    if (loaded.has(path)) return;
    loaded.add(path);
    const { imports = [], weakImports = [] } = explained(path, () => {
      // The parser takes the name that it gives each type from here.
      Object.assign(library.parse, { filename: path });
      return library.parse(new TextDecoder().decode(readFileSync(path)), root, { keepCase: true });
    });
    for (const name of [...imports, ...weakImports]) {
      const builtIn = library.common.get(name);
      if (!builtIn) load(findImport(name, path, include));
      else if (!loaded.has(name)) root.addJSON(builtIn.nested!);
      if (builtIn) loaded.add(name);
    }
  };
  load(resolve(file));
  explained(file, () => root.resolveAll());

  const types = typesIn(root).filter(({ filename }) => filename);
  const exact = types.filter(({ fullName }) => fullName === `.${typeName}`);
  const found = exact.length > 0 ? exact : types.filter(({ fullName }) => fullName.endsWith(`.${typeName}`));
  if (found.length === 1) return found[0]!;
  const problem = `${found.length === 0 ? "no" : "more than one"} message named ${quoted(String(typeName))}`;
  const names = quotedList((found.length > 0 ? found : types).map(({ fullName }) => fullName.slice(1)));
  throw new MillraceError("FIX_USAGE", `${file} has ${problem}; it has ${names || "none"}`);
}

export function isType(object: Protobuf.ReflectionObject | null): object is Protobuf.Type {
  return object !== null && "fieldsArray" in object;
}

function typesIn({ nestedArray = [] }: Partial<Protobuf.NamespaceBase>): Protobuf.Type[] {
  return nestedArray.flatMap((inner) => [...(isType(inner) ? [inner] : []), ...typesIn(inner as Protobuf.Namespace)]);
}

/** An import is relative to the root of its tree of files, which is one of the folders around the importer. */
function findImport(name: string, importer: string, include: readonly string[]): string {
  const folders = [...include];
  for (let folder = dirname(importer); folder !== folders.at(-1); folder = dirname(folder)) folders.push(folder);
  // Such as descriptor.proto, which custom options import.
  folders.push(dirname(require.resolve("protobufjs")));
  const path = folders.map((folder) => resolve(join(folder, name))).find((candidate) => existsSync(candidate));
  if (path !== undefined) return path;
  const wayOut = "name the folder that holds it in the option `include`";
  throw new MillraceError("FIX_USAGE", `${importer} imports ${quoted(name)}, which is not found; ${wayOut}`);
}

function explained<Result>(file: string, step: () => Result): Result {
  try {
    return step();
  } catch (error) {
    throw new MillraceError("FIX_USAGE", `cannot read ${file}: ${messageOf(error)}`, { cause: error });
  }
}
