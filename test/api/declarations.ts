import { readFileSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { Extractor, ExtractorConfig } from "@microsoft/api-extractor";
import { PROJECT_ROOT } from "../support/command.js";

const MANIFEST = join(PROJECT_ROOT, "package.json");

/**
 * Everything that the built declarations let a program reach, as API Extractor reports it.
 * Each entry is a namespace of one module, so that a type which several share is listed once.
 */
export function reportOnDeclarations(folder: string): string {
  const entry = join(folder, "entries.d.ts");
  writeFileSync(join(folder, "package.json"), '{ "name": "millrace", "type": "module" }');
  writeFileSync(entry, namespacesOfEntries(folder));
  const compilerOptions = {
    ...{ strict: true, skipLibCheck: true, target: "es2023", lib: ["es2023"], module: "nodenext" },
    ...{ types: ["node"], typeRoots: [join(PROJECT_ROOT, "node_modules/@types")] },
  };
  const config = ExtractorConfig.prepare({
    configObjectFullPath: undefined,
    packageJsonFullPath: join(folder, "package.json"),
    configObject: {
      projectFolder: folder,
      mainEntryPointFilePath: entry,
      newlineKind: "lf",
      compiler: { overrideTsconfig: { compilerOptions, files: [entry] } },
      apiReport: { enabled: true, reportFolder: folder, reportTempFolder: folder, includeForgottenExports: true },
    },
  });
  Extractor.invoke(config, {
    localBuild: true,
    messageCallback(message): void {
      message.handled = true;
    },
  });
  const [, code] = /```ts\n(.*)```/s.exec(readFileSync(join(folder, "millrace.api.md"), "utf8"))!;
  // Neither comments nor the order of exports are part of a promise.
  const sortedList = (names: string): string => names.split(",\n").sort().join(",\n");
  return `${code!
    .replace(/^ *\/[/*].*\n/gm, "")
    .replace(/(?<=export \{\n)[^}]+(?=\n +\})/g, sortedList)
    .trim()}\n`;
}

function namespacesOfEntries(folder: string): string {
  const { exports } = JSON.parse(readFileSync(MANIFEST, "utf8"));
  const lines = Object.entries<{ default?: string }>(exports).flatMap(([subpath, target]) => {
    if (target.default === undefined) return [];
    const name = `millrace${subpath.slice(1).replace("/", "_")}`;
    return `export * as ${name} from ${JSON.stringify(relative(folder, join(PROJECT_ROOT, target.default)))};\n`;
  });
  return lines.join("");
}
