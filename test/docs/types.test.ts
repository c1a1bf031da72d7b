import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "vitest";
import { PROJECT_ROOT } from "../support/command.js";
import { BLOCKS, type Block, isProgram, read, readersFolder } from "./manual.js";

const GIVEN = read("test/docs/given.ts");
const FLAGS = ["--noEmit", "--strict", "--skipLibCheck", "--module", "nodenext", "--types", "node"];

const wordsOf = (code: string): string[] => code.match(/[\w$]+/g) ?? [];
const namesIn = (code: string, pattern: RegExp): string[] =>
  [...code.matchAll(pattern)].flatMap(([, names]) => wordsOf(names.replace(/\btype |\w+ as /g, "")));
const declaredIn = (code: string): string[] =>
  namesIn(code, /^(?:export )?(?:declare )?(?:import|const|let|function|class|interface|type) ([{[][^}\]]*|\w+)/gm);

/** The names that a fragment may use without importing them, with the module that each comes from. */
function knownNames(): Map<string, string> {
  const exportsOf = (file: string): string[] => [
    ...namesIn(read(file), /^export (?:type )?\{([^}]*)\}/gm),
    ...[...read(file).matchAll(/^export \* from "(.*)\.js"/gm)].flatMap(([, from]) =>
      exportsOf(join(file, "..", `${from}.d.ts`)),
    ),
  ];
  const entries = Object.entries<{ types?: string }>(JSON.parse(read("package.json")).exports);
  const ofPackage = entries.flatMap(([subpath, { types }]) =>
    (types ? exportsOf(types) : []).map((name) => [name, `millrace${subpath.slice(1)}`] as const),
  );
  const given = namesIn(GIVEN, /^export (?:declare )?(?:\w+ )?(\{[^}]*|\w+)/gm);
  return new Map([...ofPackage.reverse(), ...given.map((name) => [name, "./given.js"] as const)]);
}

/** A block as a module whose lines have the numbers that they have in its page. */
function moduleOf(block: Block, known: ReadonlyMap<string, string>): string {
  const { body, file, line } = block;
  const own = new Set(declaredIn(body));
  const used = file || isProgram(block) ? [] : [...new Set(wordsOf(body))];
  const imports = used.filter((name) => known.has(name) && !own.has(name));
  const header = imports.map((name) => `import { ${name} } from "${known.get(name)}";`).join("");
  return `${header}${"\n".repeat(line - 1)}${body}`;
}

test("every TypeScript block passes the type checker, against the built package", () => {
  const known = knownNames();
  const modules = BLOCKS.filter(({ language }) => language === "ts").map((block) => [
    block.file || `${block.page.replaceAll("/", "-")}-${block.line}.ts`,
    moduleOf(block, known),
  ]);
  const files = { ...Object.fromEntries(modules), "given.ts": GIVEN };
  expect(Object.keys(files).length, "no two blocks name one file").toBe(modules.length + 1);
  expect(modules.length).toBeGreaterThan(30);

  const compiler = join(PROJECT_ROOT, "node_modules/.bin/tsc");
  const options = { cwd: readersFolder(files), encoding: "utf8" } as const;
  const { status, stdout } = spawnSync(compiler, [...FLAGS, ...Object.keys(files)], options);
  expect(status, stdout).toBe(0);
});
