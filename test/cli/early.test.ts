import { describe, expect, test } from "vitest";
import { jsonLinesOf, linesOf, startMillrace } from "../support/command.js";
import { eventsAt, folderWith, iso, text, window } from "./notation.js";

const PATIENT = { timeout: 30_000 };

describe("--early", () => {
  test("prints an open window while the file is quiet, and each line once across kill -9", async () => {
    const { cwd, append, read } = folderWith({ "a.ndjson": eventsAt(1), "out.csv": "" });
    const flags = "--time ts --window 1m --max-delay 0s --allowed-lateness 1m --early 10ms --follow";
    const start = () => startMillrace(`aggregate a.ndjson ${flags} --state state --out out.csv`, { cwd });
    const lines = ["start,end,count,timing,revision"];
    const expectMore = async (...more) => {
      lines.push(...more.map(([from, rest]) => `${iso(from)},${iso(from + 60)},${rest}`));
      await expect.poll(() => linesOf(read("out.csv")), PATIENT).toEqual(lines);
    };

    const { child, outcome } = start();
    await expectMore([0, "1,early,"]);
    child.kill("SIGKILL");
    await outcome;
    start();
    append("a.ndjson", eventsAt(2));
    await expectMore([0, "2,early,1"]);
    append("a.ndjson", eventsAt(61));
    await expectMore([0, "2,on-time,2"], [60, "1,early,"]);
    append("a.ndjson", eventsAt(3));
    await expectMore([0, "3,late,3"]);
  });

  test("does not wait for the watermark with --id, and withdraws a session that has grown", async () => {
    const event = (id, time) => text({ id, ts: iso(time) });
    const { cwd, append } = folderWith({ "a.ndjson": event("a", 1) });
    const { printed } = startMillrace("aggregate a.ndjson --time ts --id id --session 10s --early 10ms --follow", {
      cwd,
    });
    const first = window(1, 11, { count: 1, timing: "early" });
    await expect.poll(() => jsonLinesOf(printed.stdout), PATIENT).toEqual([first]);
    append("a.ndjson", event("a", 1) + event("b", 2));
    await expect
      .poll(() => jsonLinesOf(printed.stdout), PATIENT)
      .toEqual([first, { ...first, retract: true }, window(1, 12, { count: 2, timing: "early" })]);
  });

  test("with --panes discarding, a line holds only what is new", async () => {
    const flags = "--time ts --window 1m --max-delay 0s --allowed-lateness 1m --panes discarding";
    await folderWith({ "a.ndjson": eventsAt(1, 2, 61, 3) }).expectRows(`a.ndjson ${flags}`, [
      window(0, 60, { count: 2, timing: "on-time" }),
      window(0, 60, { count: 1, timing: "late" }),
      window(60, 120, { count: 1, timing: "on-time" }),
    ]);
  });

  test.each([
    ["--early 5s", "--early needs --window or --session"],
    ["--window 1m --early soon", '--early: "soon"'],
    ["--window 1m --panes discarding", "--panes needs --early or --allowed-lateness"],
  ])("refuses %s", async (flags, message) => {
    expect(await folderWith({ "a.ndjson": eventsAt(1) }).failure(`a.ndjson --time ts ${flags}`, 2)).toContain(message);
  });
});
