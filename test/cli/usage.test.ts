import { linkSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { describeAggregate } from "../../src/cli/aggregate-job.js";
import { millrace, PROJECT_ROOT } from "../support/command.js";
import { eventsAt, folderWith } from "./notation.js";

describe("wrong usage is status 2, says the way out, and creates nothing", () => {
  test.each([
    ["--window 1m", /--window needs --time/],
    ["--session 1m", /--session needs --time/],
    ["--time ts --window 1m --session 1m", /--window cannot be used with --session/],
    ["--follow --keep-open --state s", /--follow cannot be used with --keep-open/],
    ["--time ts --slide 1m", /--slide needs --window/],
    ["--time ts --allowed-lateness 1m", /--allowed-lateness needs --window or --session/],
    ["--id-horizon 1d", /--id-horizon needs --id/],
    ["--keep-open", /--keep-open needs --state/],
    ["--time ts --window 5", /"5".*like .*10s/],
    ["--time ts --window 0s", /window/],
    ["--time ts --session 0s", /--session must be longer than zero/],
    ["--time ts --max-delay soon", /--max-delay: "soon"/],
    ["--time ts --window 1d --time-zone Mars/Olympus", /--time-zone.*Mars\/Olympus/],
    ["--time ts --input-zone Mars/Olympus", /--input-zone.*Mars\/Olympus/],
    ["--quantile ms", /like ms:0\.99/],
    ["--quantile ms:1.5", /from 0 to 1/],
    ["--key a,,b", /--key.*empty/],
    ["--format xml", /ndjson, json, csv/],
    ["--state --count", /--state.*missing/],
    ["--windw 1m", /Did you mean --window/],
  ])("%s", async (flags, message) => {
    const folder = folderWith({ "a.ndjson": eventsAt(1) });
    expect(await folder.failure(`a.ndjson --out out ${flags}`, 2)).toMatch(message);
    expect(readdirSync(folder.cwd)).toEqual(["a.ndjson"]);
  });

  test.each(["", "aggregate", "run", "agregate"])("millrace %s", async (args) => {
    expect(await millrace(args)).toMatchObject({ status: 2, stdout: "", stderr: expect.stringContaining("--help") });
  });
});

describe("outputs", () => {
  function inputs() {
    const folder = folderWith({ "in/a.ndjson": eventsAt(1) });
    symlinkSync("in", join(folder.cwd, "shortcut"));
    linkSync(join(folder.cwd, "in/a.ndjson"), join(folder.cwd, "twin"));
    return folder;
  }

  test.each([
    ["in/a.ndjson --out ./in/../in/a.ndjson", /--out.*input/],
    ["in/a.ndjson --late shortcut/a.ndjson", /--late.*input/],
    ["in/a.ndjson --rejects twin", /--rejects.*input/],
    ["in --out twin", /--out.*input/],
    ["in --out in/new.ndjson", /--out.*input/],
    ["shortcut --out in/new.ndjson", /--out.*input/],
    ["in/*.ndjson --out shortcut/new.ndjson", /--out.*input/],
    ["**/*.ndjson --out deep/down/new.ndjson", /--out.*input/],
    ["in/** --state in/state", /--state.*input/],
    ["in --out same --late ./same", /--out and --late/],
    ["in --rejects -", /--out and --rejects/],
    ["in --state s --out s/out", /--out.*--state/],
  ])("%s is refused", async (args, message) => {
    const folder = inputs();
    expect(await folder.failure(args, 2)).toMatch(message);
    expect(readdirSync(join(folder.cwd, "in"))).toEqual(["a.ndjson"]);
    expect(folder.read("in/a.ndjson")).toBe(eventsAt(1));
  });

  test.each([
    "in/*.ndjson --out in/out.csv --state in/state",
    "in --out in-totals.ndjson",
    "in --late /dev/null --rejects /dev/null",
  ])("%s is no conflict", async (args) => {
    expect((await inputs().run(args, 0)).stderr).toContain("1 record: 1 counted");
  });
});

test("a job's description survives JSON", () => {
  const flags = { time: "ts", key: ["a,b"], window: "1mo", id: "id", idHorizon: "1d", quantile: ["n:0.5"], idle: "1s" };
  const job = describeAggregate(["in"], flags);
  expect(job).toMatchObject({ keys: ["a", "b"], id: { horizonMs: 86_400_000 }, input: { idle: 1000 } });
  expect(JSON.parse(JSON.stringify(job))).toEqual(job);
});

test("--version prints the package's version", async () => {
  const { version } = JSON.parse(readFileSync(join(PROJECT_ROOT, "package.json"), "utf8"));
  expect(await millrace("--version")).toMatchObject({ status: 0, stdout: `${version}\n` });
});

test.each(["aggregate", "run"])("%s --help has an example, and docs/cli.md has each of its flags", async (command) => {
  const { status, stdout } = await millrace([command, "--help"]);
  expect(status).toBe(0);
  expect(stdout).toMatch(new RegExp(`^Example.*millrace ${command} `, "ms"));
  const manual = readFileSync(join(PROJECT_ROOT, "docs/cli.md"), "utf8");
  const flags = stdout.match(/(?<=^ {2})--[a-z-]+/gm);
  expect(flags).toContain("--state");
  expect(flags.filter((flag) => !new RegExp(`\`${flag}[ \`]`).test(manual))).toEqual([]);
});
