import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, relative, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";

const SOURCE = fileURLToPath(new URL("../src", import.meta.url));

/** From the top down, as in docs/architecture.md. */
const LAYERS =
  "cli testing topology client runtime console cluster connectors rpc backup formats pipeline operators log reshard engine vitals tracking timers watermark state model generated".split(
    " ",
  );

const files = readdirSync(SOURCE, { recursive: true }).filter((file) => file.includes(sep) && file.endsWith(".ts"));
const textOf = (file) => readFileSync(join(SOURCE, file), "utf8");
const layerOf = (file) => LAYERS.indexOf(file.split(sep)[0]);

test("imports point down the layers", () => {
  const upward = files.flatMap((file) =>
    [...textOf(file).matchAll(/(?:from |import\()"(\.[^"]+)"/g)]
      .map(([, path]) => relative(SOURCE, join(SOURCE, dirname(file), path)))
      // The commands are users of the library, and may import its index.
      .filter((target) => layerOf(target) < layerOf(file) && !(target === "index.js" && layerOf(file) === 0))
      .map((target) => `${file} imports ${target}`),
  );
  expect(files.filter((file) => layerOf(file) < 0)).toEqual([]);
  expect(upward).toEqual([]);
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
