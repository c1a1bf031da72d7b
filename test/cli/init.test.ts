import { spawnSync } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import { dependencyOn, writeProject } from "../../src/cli/init-project.js";
import { jsonLinesOf, millrace, PROJECT_ROOT } from "../support/command.js";
import { tempFolder } from "../support/temp-folder.js";

test("the project that init writes passes its test, and runs", async () => {
  const parent = tempFolder();
  expect(await millrace(["init", "new/My Shop"], { cwd: parent })).toMatchObject({ status: 0, stdout: "" });
  const cwd = join(parent, "new/My Shop");
  const { name, scripts, dependencies } = JSON.parse(readFileSync(join(cwd, "package.json"), "utf8"));
  expect([name, dependencies]).toEqual(["my-shop", { millrace: `file:${resolve(PROJECT_ROOT)}` }]);

  // What `npm install` would do.
  mkdirSync(join(cwd, "node_modules"));
  symlinkSync(PROJECT_ROOT, join(cwd, "node_modules/millrace"));
  const env = { ...process.env, PATH: `${join(PROJECT_ROOT, "node_modules/.bin")}:${process.env.PATH}` };
  const tested = spawnSync(scripts.test, { cwd, env, shell: true, encoding: "utf8" });
  expect(tested).toMatchObject({ status: 0, stdout: expect.stringMatching(/ pass 2\n/) });

  const { stdout } = await millrace(scripts.start.replace("millrace ", ""), { cwd });
  expect(
    jsonLinesOf(stdout)
      .map(({ key, start, cents }) => `${String(start).slice(11, 16)} ${key} ${cents}`)
      .sort(),
  ).toEqual(["09:00 ada 2000", "09:00 grace 480", "10:00 ada 990", "10:00 grace 2900"]);
  expect(jsonLinesOf(readFileSync(join(cwd, "late.ndjson"), "utf8"))).toMatchObject([{ id: "o6" }]);
});

test("it writes nothing where one of its files is, even as a link to nowhere", () => {
  const folder = tempFolder({ "package.json": "mine" });
  symlinkSync(join(folder, "nowhere"), join(folder, "spend.ts"));
  expect(() => writeProject(folder)).toThrow("already has spend.ts, package.json, so nothing was written");
  expect(readdirSync(folder)).toEqual(["package.json", "spend.ts"]);
  expect(readFileSync(join(folder, "package.json"), "utf8")).toBe("mine");
});

test("it leaves other files alone, and refuses what cannot be a folder", () => {
  const folder = tempFolder({ "notes.txt": "mine" });
  const written = writeProject(folder);
  expect(readdirSync(folder)).toEqual([...written, "notes.txt"].sort());
  expect(() => writeProject(join(folder, "notes.txt"))).toThrow("is a file; name a folder");
  expect(() => writeProject(join(folder, "notes.txt/below"))).toThrow("cannot write a project in");
  expect(() => writeProject("")).toThrow("name is empty");
});

test("an installed copy is asked for in the way that it was installed", () => {
  const dependencyUnder = (host: object) => {
    const folder = tempFolder({
      "host/package.json": JSON.stringify(host),
      "host/node_modules/millrace/package.json": '{"version":"1.2.3"}',
    });
    return dependencyOn(join(folder, "host/node_modules/millrace")).replace(folder, "TOP");
  };
  expect(dependencyUnder({ dependencies: { millrace: "file:../millrace.tgz" } })).toBe("file:TOP/millrace.tgz");
  expect(dependencyUnder({ devDependencies: { millrace: "git+file:///checkout" } })).toBe("git+file:///checkout");
  expect(dependencyUnder({})).toBe("^1.2.3");
});
