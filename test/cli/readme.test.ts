import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { jsonLinesOf, linesOf, millrace, PROJECT_ROOT } from "../support/command.js";
import { tempFolder } from "../support/temp-folder.js";
import { iso, text } from "./notation.js";

const readme = readFileSync(join(PROJECT_ROOT, "README.md"), "utf8");
const firstBlock = (language) => new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, "ms").exec(readme)[1];

test("the first command prints what the README shows", async () => {
  const [, args] = /^npm ci && npx millrace (.*)\n$/.exec(firstBlock("sh"));
  const { status, stdout, stderr } = await millrace(args, { cwd: PROJECT_ROOT });
  expect(linesOf(stdout + stderr).sort()).toEqual(linesOf(firstBlock("text")).sort());
  expect(status).toBe(0);
});

test("the pipeline raises one alert, in event-time order", async () => {
  const calls = [
    [3, "ada", 500],
    [1, "ada", 9000],
    [2, "ada", 1000],
    [4, "bob", 9999],
  ];
  const cwd = tempFolder({
    "spend.ts": firstBlock("ts"),
    "calls.ndjson": text(...calls.map(([time, customer, cents]) => ({ time: iso(time), customer, cents }))),
  });
  const { status, stderr } = await millrace(/`npx millrace (run .*?)`/.exec(readme)[1], { cwd });
  expect(status, stderr).toBe(0);
  expect(jsonLinesOf(readFileSync(join(cwd, "alerts.ndjson"), "utf8"))).toEqual([{ customer: "ada", cents: 10_000 }]);
});
