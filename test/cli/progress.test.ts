import { describe, expect, test } from "vitest";
import { ProgressMeter } from "../../src/cli/progress-meter.js";
import { StatusLine } from "../../src/cli/status-line.js";

describe("the progress text", () => {
  const report = (received, watermark, fractionRead) => ({
    fractionRead,
    stages: {
      in: { kind: "source", received, watermark: watermark + 5000 },
      sum: { kind: "computation", received, watermark },
    },
  });

  test("has percent, rate and the lowest watermark; records of an earlier run are not in the rate", () => {
    const meter = new ProgressMeter(true);
    expect(meter.describe(report(1_000_000, -Infinity, undefined), 0)).toBe("1,000,000 records");
    expect(meter.describe(report(1_001_500, 60_000, 0.999), 500)).toBe(
      "99%  1,001,500 records  3,000/s  watermark 1970-01-01T00:01:00Z",
    );
  });

  test("shows a stall", () => {
    const meter = new ProgressMeter(false);
    const lines = [0, 900, 900, 900, 900].map((records, second) =>
      meter.describe(report(records, 0, 0), second * 1000),
    );
    expect(lines.at(-1)).toBe("0%  900 records  0/s");
  });
});

describe("the status line", () => {
  /** Two streams that share a screen, which knows the one escape sequence in use. */
  function terminal() {
    let written = "";
    const write = (chunk) => {
      written += chunk;
      return true;
    };
    const [stderr, stdout] = [2, 1].map((fd) => ({ fd, isTTY: true, columns: 12, write }));
    const screen = () => written.split("\n").map((line) => line.split("\r\x1b[K").at(-1));
    return { status: new StatusLine(stderr, stdout), stdout, stderr, screen };
  }

  test("steps aside for results and warnings, and leaves no trace", () => {
    const { status, stdout, stderr, screen } = terminal();
    status.show("10%");
    stdout.write(Buffer.from("result\n"));
    status.show("20%");
    stderr.write("warning\n");
    status.show("30%");
    expect(screen()).toEqual(["result", "warning", "30%"]);
    status.close();
    status.show("40%");
    expect(screen()).toEqual(["result", "warning", ""]);
  });

  test("does not erase half a line", () => {
    const { status, stdout, screen } = terminal();
    stdout.write("res");
    status.show("10%");
    expect(screen()).toEqual(["res"]);
    stdout.write("ult\n");
    expect(screen()).toEqual(["result", "10%"]);
  });

  test("never wraps", () => {
    const { status, screen } = terminal();
    status.show("0123456789abcdef");
    expect(screen()).toEqual(["0123456789a"]);
  });
});
