import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { globSync } from "tinyglobby";
import { expect, test } from "vitest";
import { PROJECT_ROOT } from "../support/command.js";
import { PAGES, read } from "./manual.js";

const exists = (path: string): boolean => existsSync(join(PROJECT_ROOT, path));

const anchorsOf = (page: string): string[] =>
  [...read(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );

const leadsNowhere = (target: string, anchor: string | undefined): boolean =>
  !exists(target) || (anchor !== undefined && !anchorsOf(target).includes(anchor));

test("every link leads to a file, and to a heading in it", () => {
  const broken = PAGES.flatMap((page) =>
    [...read(page).matchAll(/\]\(([^):#]*)(?:#([^)]+))?\)/g)]
      .filter(([, path, anchor]) => leadsNowhere(path === "" ? page : join(dirname(page), path), anchor))
      .map(([link]) => `${page}: ${link}`),
  );
  expect(broken).toEqual([]);
});

test("every file of the project that a page names is there", () => {
  const missing = PAGES.flatMap((page) =>
    [...read(page).matchAll(/`([\w.-]+(?:\/[\w.-]+)+)\/?`/g)]
      .map(([, path]) => path)
      .filter((path) => [path.split("/")[0], `src/${path.split("/")[0]}`].some(exists))
      .filter((path) => !exists(path) && !exists(`src/${path}`))
      .map((path) => `${page}: ${path}`),
  );
  expect(missing).toEqual([]);
});

test("every page that a message or comment names is there", () => {
  const files = globSync("{bench,deploy,examples,proto,scripts,src,templates}/**", { cwd: PROJECT_ROOT });
  const named = files.flatMap((file) =>
    [...read(file).matchAll(/\b(docs\/[\w/-]+\.md)(?:#([\w-]+))?/g)].map(([, page, anchor]) => ({
      file,
      page,
      anchor,
    })),
  );
  expect(named.length).toBeGreaterThan(0);
  expect(named.filter(({ page, anchor }) => leadsNowhere(page, anchor))).toEqual([]);
});

test("the README's index has every page", () => {
  const index = read("README.md").split("## The manual")[1];
  expect(PAGES.slice(1).filter((page) => !index.includes(`](${page})`))).toEqual([]);
});
