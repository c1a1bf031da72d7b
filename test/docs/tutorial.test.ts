import { spawn, spawnSync } from "node:child_process";
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { COMMAND_PATH, linesOf, PROJECT_ROOT } from "../support/command.js";
import { tempFolder } from "../support/temp-folder.js";

const tutorial = readFileSync(join(PROJECT_ROOT, "docs/tutorial.md"), "utf8");
const blocks = [...tutorial.matchAll(/^```(\w+) ?(.*)\n([\s\S]*?)^```/gm)].map(([, language, file, body]) => ({
  language,
  file,
  body,
}));

/** The reader's folder, with every file that the tutorial shows, and this checkout installed. */
function project(): string {
  const files = blocks.filter(({ file }) => file).map(({ file, body }) => [file, body]);
  const folder = tempFolder({ ...Object.fromEntries(files), "package.json": '{"type":"module"}' });
  mkdirSync(join(folder, "node_modules/.bin"), { recursive: true });
  symlinkSync(PROJECT_ROOT, join(folder, "node_modules/millrace"));
  for (const name of ["zod", "@types"])
    symlinkSync(join(PROJECT_ROOT, "node_modules", name), join(folder, "node_modules", name));
  const command = `#!/bin/sh\nexec "${process.execPath}" "${COMMAND_PATH}" "$@"\n`;
  writeFileSync(join(folder, "node_modules/.bin/millrace"), command, { mode: 0o755 });
  return folder;
}

test("the tutorial's commands print what it shows", { timeout: 120_000 }, async () => {
  const lines = blocks.filter(({ language }) => language === "console").flatMap(({ body }) => linesOf(body));
  const commands = lines.filter((line) => line.startsWith("$ ")).map((line) => line.slice(2));
  const script = ['export PATH="$PWD/node_modules/.bin:$PATH"', "set -e", ...commands].join("\n");
  const shell = spawn("bash", ["-c", script], { cwd: project(), detached: true, stdio: ["ignore", "pipe", "pipe"] });
  // A step that fails leaves the job running, in the shell's process group.
  const endGroup = () => spawnSync("bash", ["-c", `kill -9 -- -${shell.pid}`]);
  onTestFinished(() => void endGroup());
  const exited = new Promise((resolve) => shell.on("exit", resolve)).finally(endGroup);
  const [status, stdout, stderr] = await Promise.all([exited, text(shell.stdout), text(shell.stderr)]);
  expect(linesOf(stdout), stderr).toEqual(lines.filter((line) => !line.startsWith("$ ")));
  expect(status, stderr).toBe(0);
});

test("the tutorial's code passes the type checker", () => {
  const files = blocks.filter(({ language }) => language === "ts").map(({ file }) => file);
  const flags = ["--noEmit", "--strict", "--skipLibCheck", "--module", "nodenext", "--types", "node"];
  const compiler = join(PROJECT_ROOT, "node_modules/.bin/tsc");
  const { status, stdout } = spawnSync(compiler, [...flags, ...files], { cwd: project(), encoding: "utf8" });
  expect(files.length).toBeGreaterThan(3);
  expect(status, stdout).toBe(0);
});
