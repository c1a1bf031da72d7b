// One job in two workers, and one page that is never reloaded. Each test goes on from where the last one left them.
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import type { Browser, Page } from "playwright-core";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { COMMAND_PATH, linesOf } from "../../support/command.js";
import { launchChromium } from "./chromium.js";

const PIPELINE = fileURLToPath(new URL("shop.mjs", import.meta.url));
const [EAST, WEST] = ["east.ndjson", "<u>west.ndjson"];
const MARKUP = `<img src=x onerror="document.title='run'"><script>alert(1)</script>&amp;#?`;
const START_MS = Date.parse("2026-01-01T00:00:00Z");
const PATIENCE = { timeout: 40_000, interval: 250 };

let cwd: string;
let job: ChildProcess;
let url: string;
let browser: Browser;
let page: Page;
const requested: string[] = [];
const complaints: string[] = [];

function sell(till: string, customer: string, second: number, times = 1): void {
  const line = `${JSON.stringify({ customer, at: new Date(START_MS + second * 1000) })}\n`;
  appendFileSync(join(cwd, till), line.repeat(times));
}

async function startJob(): Promise<void> {
  const flags = ["--workers", "2", "--state", "state", "--console", "0"];
  job = spawn(process.execPath, [COMMAND_PATH, "run", PIPELINE, ...flags], {
    cwd,
    stdio: ["ignore", "ignore", "pipe"],
  });
  let printed = "";
  job.stderr!.on("data", (text) => {
    printed += text;
  });
  await vi.waitFor(() => expect(printed).toMatch(/console at \S+\n/), PATIENCE);
  url = /console at (\S+)/.exec(printed)![1];
}

async function stopJob(): Promise<void> {
  if (job?.kill("SIGTERM")) await once(job, "exit");
}

const soon = <T>(read: () => Promise<T>) => expect.poll(read, PATIENCE);
const region = (name: string) => page.locator(`section[aria-label="${name}"]`);
const textOf = (name: string) => region(name).innerText();
const pairsIn = (name: string) =>
  region(name)
    .locator("dt")
    .evaluateAll((terms) =>
      Object.fromEntries(terms.map((dt) => [dt.textContent, dt.nextElementSibling!.textContent])),
    );
const rowsOf = (name: string) =>
  page
    .locator(`table[aria-label="${name}"] tbody tr`)
    .evaluateAll((rows) => rows.map((row) => [...row.children].map((cell) => cell.textContent!)));
const button = (name: string | RegExp) => page.getByRole("button", { name, exact: true });

beforeAll(async () => {
  cwd = mkdtempSync(join(tmpdir(), "millrace-test-"));
  sell(EAST, MARKUP, 10, 900);
  sell(EAST, "ada", 20, 200);
  sell(EAST, "ada", 70);
  sell(EAST, "tardy", 30, 2);
  appendFileSync(join(cwd, EAST), "<h1>not JSON</h1>\n".repeat(3));
  sell(WEST, "grace", 40, 127);
  sell(WEST, "grace", 70);
  browser = await launchChromium();
  await startJob();
  page = await browser.newPage({ viewport: { width: 1280, height: 720 } });
  page.on("request", (request) => requested.push(request.url()));
  page.on("pageerror", (error) => complaints.push(error.message));
  page.on("console", (message) => /^Failed to load resource/.test(message.text()) || complaints.push(message.text()));
  await page.goto(url);
});

afterAll(async () => {
  await Promise.all([browser?.close(), stopJob()]);
  rmSync(cwd, { recursive: true, force: true });
});

test("it shows the true counts, over all workers", async () => {
  const truth = { "Records in": "1,234", "Results out": "3", Late: "2", Rejected: "3", "Workers up": "2 of 2" };
  await soon(() => pairsIn("Totals")).toMatchObject(truth);
  expect(await page.locator(".stage strong").allTextContents()).toEqual([
    "sales",
    "per-minute",
    "loyalty",
    "minutes",
    "late",
    "rejects",
  ]);
  expect(await page.locator(".edge").count()).toBe(5);
  expect(await page.locator(".chart canvas").count()).toBe(4);
  await button(/^per-minute/).click();
  await soon(() => pairsIn("Stage per-minute")).toMatchObject({ Received: "1,231", Produced: "3", "To late": "2" });
});

test("it shows keys, records and names that are full of HTML as text", async () => {
  expect((await rowsOf("Results")).map(([, , key]) => key).sort()).toEqual([MARKUP, "ada", "grace"]);
  await button("Late").click();
  await soon(async () => (await rowsOf("Late")).map(([, , key]) => key)).toContain("tardy");
  await button("Rejected").click();
  await soon(() => textOf("Recent records")).toContain("<h1>not JSON</h1>");

  await button(/^loyalty/).click();
  await page.getByLabel("Key", { exact: true }).fill(MARKUP);
  await button("Look up").click();
  await soon(() => rowsOf("Timers")).toEqual([["<i>lapse</i>", "event time", "2026-01-02 00:00:10.000"]]);
  const state = await region("State and timers").locator("pre").textContent();
  expect(state).toContain(MARKUP);
  expect(state).toContain("visits: 900");
  expect(await page.locator(".hot-keys code").first().textContent()).toBe(MARKUP);
  expect(await page.locator("main :is(img, script, h1, i, u)").count()).toBe(0);
});

test("it works by keyboard, and shows where the focus is", async () => {
  const tabTo = async (name: RegExp) => {
    for (let presses = 0; presses < 40; presses++) {
      await page.keyboard.press("Tab");
      const [label, outline] = await page.evaluate(() => {
        const focused = document.activeElement!;
        return [focused.ariaLabel ?? focused.textContent!, getComputedStyle(focused).outlineStyle];
      });
      if (name.test(label)) return expect(outline).toBe("solid");
    }
    throw new Error(`Tab never reaches ${name}`);
  };
  await button("Pause updates").focus();
  await page.keyboard.press("Enter");
  await soon(() => page.locator(".link").textContent()).toBe("Paused");
  await page.keyboard.press("Space");
  await tabTo(/^per-minute/);
  await page.keyboard.press("Enter");
  await soon(() => region("Stage per-minute").count()).toBe(1);
  await tabTo(/^Key$/);
  await page.keyboard.type("grace\n");
  await soon(() => textOf("State and timers")).toContain("2026-01-01T00:01:00.000Z");
  await tabTo(/^Results$/);
  await page.keyboard.press("Space");
  await soon(() => rowsOf("Results")).toHaveLength(3);
});

test("it names a partition that has gone silent, until that speaks again", async () => {
  sell(EAST, "ada", 130);
  await soon(() => textOf("Verdict")).toMatch(/^Stalled\s+Partition "[^"]*<u>west\.ndjson" of "sales" has been silent/);
  await soon(() => textOf("Verdict")).not.toContain(EAST);
  expect(await page.title()).toBe("Stalled · shop · Millrace");
  expect(await page.locator(".stage.warn strong").allTextContents()).toEqual(["sales"]);
  await button("Show sales").click();
  await soon(() => rowsOf("Partitions")).toContainEqual([
    expect.stringContaining(WEST),
    expect.stringMatching(/^silent for/),
    "2026-01-01 00:01:09.000",
    "128",
  ]);

  sell(WEST, "grace", 135);
  await soon(() => pairsIn("Totals")).toMatchObject({ "Records in": "1,236", "Results out": "5" });
  await soon(() => textOf("Verdict")).not.toContain(WEST);
});

test("it survives a worker's death, and counts the restart", async () => {
  const [name, , pid] = (await rowsOf("Workers"))[1];
  process.kill(Number(pid), "SIGKILL");
  sell(EAST, "ada", 200);
  sell(WEST, "grace", 200);
  const row = async () => (await rowsOf("Workers")).find(([worker]) => worker === name)!;
  await soon(async () => [(await row())[1], (await row()).at(-1)]).toEqual(["up", "1"]);
  expect((await row())[2]).not.toBe(pid);
  await soon(() => textOf("Workers")).toContain("SIGKILL");
  await soon(() => pairsIn("Totals")).toMatchObject({ "Records in": "1,238", "Results out": "7", Late: "2" });
  await soon(async () => linesOf(readFileSync(join(cwd, "minutes.out"), "utf8"))).toHaveLength(7);
});

test("it fits a phone, and follows the dark scheme", async () => {
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.setViewportSize({ width: 360, height: 720 });
  await page.emulateMedia({ colorScheme: "dark" });
  await soon(() => page.evaluate(() => document.documentElement.scrollWidth)).toBeLessThanOrEqual(360);
  expect(await background()).not.toBe(light);
});

test("it keeps its last picture, with a notice, when the job has gone", async () => {
  expect(await page.getByRole("alert").count()).toBe(0);
  await stopJob();
  await soon(() => page.getByRole("alert").allInnerTexts()).toEqual([
    expect.stringMatching(/^The job does not answer\..* This is how it stood at \d\d:\d\d:\d\d UTC/),
  ]);
  expect((await pairsIn("Totals"))["Records in"]).toMatch(/^(≥ )?1,238$/);
});

test("it has asked nothing of another origin, and the browser has had no complaint", () => {
  expect(new Set(requested.map((address) => new URL(address).origin))).toEqual(new Set([new URL(url).origin]));
  expect(complaints).toEqual([]);
});
