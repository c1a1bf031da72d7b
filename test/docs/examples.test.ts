import { spawn, spawnSync } from "node:child_process";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { linesOf, millrace } from "../support/command.js";
import { tempFolder } from "../support/temp-folder.js";
import { BLOCKS, isProgram, readersFolder } from "./manual.js";

const transcripts = BLOCKS.filter(({ language }) => language === "console");
const programs = BLOCKS.filter((block) => isProgram(block) && block.file === "");
const NEEDS_SERVER = /from "millrace\/(kafka|kinesis|postgres|s3)"/;

/** The files that those programs read. */
const SAMPLES = {
  "calls.ndjson": '{"time":"2025-03-01T09:00:00Z","customer":"ada","cents":10000}\n',
  "clicks.ndjson": '{"ts":"2025-03-01T09:00:00Z","user":"ada","page":"/","bytes":120}\n',
  "lines.ndjson": '{"text":"the quick fox"}\n',
};

test("the tutorial is a transcript, and the README has a whole program", () => {
  expect(transcripts.map(({ page }) => page)).toContain("docs/tutorial.md");
  expect(programs.map(({ page }) => page)).toContain("README.md");
});

test.for([...new Set(transcripts.map(({ page }) => page))])(
  "the commands of %s print what it shows",
  { timeout: 120_000 },
  async (page) => {
    const files = BLOCKS.filter((block) => block.page === page && block.file).map(({ file, body }) => [file, body]);
    const lines = transcripts.filter((block) => block.page === page).flatMap(({ body }) => linesOf(body));
    const commands = lines.filter((line) => line.startsWith("$ ")).map((line) => line.slice(2));
    const script = ['export PATH="$PWD/node_modules/.bin:$PATH"', "set -e", ...commands].join("\n");
    const cwd = readersFolder(Object.fromEntries(files));
    const shell = spawn("bash", ["-c", script], { cwd, detached: true, stdio: ["ignore", "pipe", "pipe"] });
    // A step that fails leaves the job running, in the shell's process group.
    const endGroup = () => spawnSync("bash", ["-c", `kill -9 -- -${shell.pid}`]);
    onTestFinished(() => void endGroup());
    const exited = new Promise((resolve) => shell.on("exit", resolve)).finally(endGroup);
    const [status, stdout, stderr] = await Promise.all([exited, text(shell.stdout), text(shell.stderr)]);
    expect(linesOf(stdout), stderr).toEqual(lines.filter((line) => !line.startsWith("$ ")));
    expect(status, stderr).toBe(0);
  },
);

test.for(programs.filter(({ body }) => !NEEDS_SERVER.test(body)))(
  "the program at line $line of $page gives results",
  async ({ body }) => {
    const { status, stderr } = await millrace("run app.ts", { cwd: tempFolder({ ...SAMPLES, "app.ts": body }) });
    expect(stderr).toMatch(/ [1-9]\d* written/);
    expect(status, stderr).toBe(0);
  },
);
