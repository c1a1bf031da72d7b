import { existsSync, readdirSync, readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { expect, test } from "vitest";
import { PROJECT_ROOT } from "../support/command.js";

const read = (path) => readFileSync(join(PROJECT_ROOT, path), "utf8");
const pages = [
  "README.md",
  ...readdirSync(join(PROJECT_ROOT, "docs"), { recursive: true }).map((name) => `docs/${name}`),
].filter((name) => name.endsWith(".md"));

/** Types too, so the source is read and not imported. */
function exportsOf(file) {
  return [...read(file).matchAll(/^export (?:type )?(?:\{([^}]*)\}|\*) from "(.*)\.js";/gm)].flatMap(
    ([, names, from]) =>
      names === undefined ? exportsOf(join(dirname(file), `${from}.ts`)) : names.replaceAll("type ", "").match(/\w+/g),
  );
}

test("the reference names everything that the package exports", () => {
  const entries = Object.values(JSON.parse(read("package.json")).exports).filter((target) => target.default);
  const names = entries.flatMap((target) => exportsOf(target.default.replace("dist", "src").replace(/js$/, "ts")));
  const inCode = read("docs/library.md")
    .match(/`[^`\n]+`/g)
    .join(" ")
    .match(/\w+/g);
  expect(names).toEqual(expect.arrayContaining(["pipeline", "tumbling", "testJob", "Client"]));
  expect(names.filter((name) => !inCode.includes(name))).toEqual([]);
});

const anchorsOf = (page) =>
  [...read(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );

test("every link leads to a file, and to a heading in it", () => {
  const broken = pages.flatMap((page) =>
    [...read(page).matchAll(/\]\(([^):#]*)(?:#([^)]+))?\)/g)]
      .filter(([, path, anchor]) => {
        const target = path === "" ? page : join(dirname(page), path);
        return !existsSync(join(PROJECT_ROOT, target)) || (anchor !== undefined && !anchorsOf(target).includes(anchor));
      })
      .map(([link]) => `${page}: ${link}`),
  );
  expect(broken).toEqual([]);
});

test("the README lists every page, or the connectors' index does", () => {
  const isListed = (page) =>
    read("README.md").includes(`](${page})`) ||
    (page.startsWith("docs/connectors/") && read("docs/connectors/README.md").includes(`](${basename(page)}`));
  expect(pages.slice(1).filter((page) => !isListed(page))).toEqual([]);
});
