import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";

const SOURCE = fileURLToPath(new URL("../src", import.meta.url));

/** From the top down: the first column of the table under "Layers". */
const LAYERS = [
  ...readFileSync(new URL("../docs/architecture.md", import.meta.url), "utf8")
    .split("## Layers")[1]
    .matchAll(/(?<=^\| (?=`)[^|]*`)\w+(?=`)/gm),
].map(([folder]) => folder);

/** A stream's methods return streams, so the files that declare them take types, and only types, from each other. */
const STREAM_TYPES = join("pipeline", "stream.ts");

const files = readdirSync(SOURCE, { recursive: true }).filter((file) => /(?<!\.d)\.tsx?$/.test(file));
const textOf = (file) => readFileSync(join(SOURCE, file), "utf8");
/** The library's index is below the commands, which use it, and above all else. */
const layerOf = (file) => (file === "index.ts" ? 0.5 : LAYERS.indexOf(file.split(sep)[0]));

/** What a file takes from src in any way: types, values, exports and imports on use. */
function importsOf(file) {
  const code = textOf(file).replace(/^\s*(\/\*\*|\*|\/\/).*/gm, "");
  return [...code.matchAll(/\b(?:from |import\s*\(?\s*)"(\.[^"]+)\.js"/g)].map(([, path]) => {
    const stem = join(dirname(file), path);
    return files.includes(`${stem}.tsx`) ? `${stem}.tsx` : `${stem}.ts`;
  });
}

function cyclesIn(graph) {
  const cycles = [];
  const done = new Set();
  const visit = (file, path) => {
    if (path.includes(file)) cycles.push([...path.slice(path.indexOf(file)), file].join(" > "));
    else if (!done.has(file)) {
      for (const next of graph.get(file) ?? []) visit(next, [...path, file]);
      done.add(file);
    }
  };
  for (const file of graph.keys()) visit(file, []);
  return cycles;
}

const imports = new Map(files.map((file) => [file, importsOf(file)]));

test("imports point down the layers of docs/architecture.md", () => {
  expect(files.filter((file) => layerOf(file) < 0)).toEqual([]);
  const upward = [...imports].flatMap(([file, targets]) =>
    targets.filter((target) => layerOf(target) < layerOf(file)).map((target) => `${file} imports ${target}`),
  );
  expect(upward).toEqual([]);
});

test("no file imports itself by way of others, even for a type", () => {
  // The one exception also shows that a cycle is found.
  expect(cyclesIn(imports)).not.toEqual([]);
  expect(textOf(STREAM_TYPES)).not.toMatch(/^import (?!type )/m);
  expect(cyclesIn(new Map([...imports, [STREAM_TYPES, []]]))).toEqual([]);
});

test("the engine has no clock, chance or disk of its own", () => {
  const core = files.filter(
    (file) => layerOf(file) >= LAYERS.indexOf("operators") && !file.includes(`${sep}level${sep}`),
  );
  expect(core.length).toBeGreaterThan(50);
  expect(
    core.filter((file) => /Date\.now\(|Math\.random\(|set(Timeout|Interval|Immediate)\(|"node:fs/.test(textOf(file))),
  ).toEqual([]);
});
