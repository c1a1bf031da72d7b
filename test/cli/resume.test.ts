import { describe, expect, test } from "vitest";
import { jsonLinesOf, startMillrace } from "../support/command.js";
import { eventsAt, folderWith, iso, text, window } from "./notation.js";

const PATIENCE = { timeout: 30_000 };

describe("--state", () => {
  test("--keep-open leaves windows to the next run", async () => {
    const folder = folderWith({ "a.ndjson": eventsAt(1, 15) });
    const command = "a.ndjson --time ts --window 10s --max-delay 0s --keep-open --state s --late late";
    expect(await folder.expectRows(command, [window(0, 10, 1)])).toMatch(/windows open.*same command/);
    folder.append("a.ndjson", eventsAt(2, 16, 25));
    expect(await folder.expectRows(command, [window(10, 20, 2)])).toContain(
      "5 records: 4 counted, 0 duplicate, 1 late",
    );
    expect(folder.read("late")).toBe(eventsAt(2));
  });

  test("a finished job changes nothing when run again, and refuses new input", async () => {
    const folder = folderWith({ "a.ndjson": eventsAt(1) });
    const command = "a.ndjson --time ts --window 10s --state s";
    await folder.expectRows(command, [window(0, 10, 1)]);
    expect(await folder.expectRows(command, [])).toContain("include earlier runs on s");
    folder.append("a.ndjson", eventsAt(2));
    expect(await folder.failure(command)).toMatch(/--keep-open|--follow/);
  });

  test("flags that change what the state means are refused; another spelling of the same is not", async () => {
    const folder = folderWith({ "a.ndjson": text({ ts: iso(1), at: iso(2), a: 1, b: 2 }) });
    const command =
      "a.ndjson --keep-open --state s --time ts --key a,b --id a --window 60s --sum a --sum b --quantile a:0.5";
    await folder.expectRows(command, []);
    for (const [from, to, named] of [
      ["--window 60s", "--window 20s", /window/],
      ["--window 60s", "--window 60s --slide 30s", /window/],
      ["--window 60s", "--session 60s", /window/],
      ["--window 60s", "--window 60s --time-zone Europe/Berlin", /Berlin/],
      ["--window 60s", "--window 60s --allowed-lateness 1m", /lateness/i],
      ["--time ts", "--time at", /time/],
      ["--key a,b", "--key b,a", /key/],
      ["--id a", "--id b", /\bid\b/],
      [" --id a", "", /dedup/],
      ["--sum b", "--max b", /max_b/],
      ["--sum a --sum b", "--sum b --sum a", /sum_b/],
      ["a:0.5", "a:0.9", /p90_a/],
    ]) {
      expect(await folder.failure(command.replace(from, to)), to).toMatch(named);
    }
    await folder.expectRows(
      command.replace("60s", "1m").replace("--sum b --quantile a:0.5", "--quantile a:.50 --sum b"),
      [],
    );
  });
});

describe("signals", () => {
  test.each(["SIGINT", "SIGTERM"])(
    "%s is the normal end of --follow, whose totals go on in the next run",
    async (signal) => {
      const folder = folderWith({ "a.ndjson": "" });
      for (const count of [1, 2]) {
        folder.append("a.ndjson", text({ k: "a" }));
        const { child, printed, outcome } = startMillrace("aggregate a.ndjson --key k --follow --state s", folder);
        await expect.poll(() => printed.stdout, PATIENCE).toBe(text({ key: "a", count }));
        child.kill(signal);
        expect(await outcome).toMatchObject({ status: 0, stderr: expect.stringContaining("resume from s") });
      }
    },
  );

  test.each([
    ["SIGINT", 130],
    ["SIGTERM", 143],
  ])("%s ends an unfinished finite run with status %i", async (signal, status) => {
    const { child, printed, outcome } = startMillrace(
      "aggregate - --format ndjson --time ts --window 10s --max-delay 0s",
    );
    child.stdin.write(eventsAt(1, 15));
    await expect.poll(() => printed.stdout, PATIENCE).not.toBe("");
    child.kill(signal);
    expect(await outcome).toMatchObject({ status, stderr: expect.stringMatching(/Stopped before the end.*--state/) });
    expect(jsonLinesOf(printed.stdout)).toEqual([window(0, 10, 1)]);
  });

  test("a reader that closes the pipe ends the run quietly", async () => {
    const { child, outcome } = startMillrace("aggregate - --key k");
    child.stdout.destroy();
    child.stdin.end(text({ k: "a" }));
    expect(await outcome).toMatchObject({ status: 0, stderr: "" });
  });
});
