import { readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { familyText } from "../../../src/console/exposition.js";
import * as list from "../../../src/console/metric-list.js";
import { startKnownJob } from "../../console/known-job.js";
import { PROJECT_ROOT } from "../../support/command.js";
import { tempFolder } from "../../support/temp-folder.js";
import { findPromtool } from "./promtool.js";

const ACCEPTED = { status: 0, printed: "" };
const SUCCESS = { status: 0, printed: expect.stringContaining("SUCCESS") };

let promtool: Awaited<ReturnType<typeof findPromtool>>;
beforeAll(async () => {
  promtool = await findPromtool();
});

test("promtool accepts a job's scrape, odd names and all", async () => {
  const text = await (await startKnownJob()).scrape();
  expect(promtool(["check", "metrics"], text)).toEqual(ACCEPTED);
  expect(promtool(["check", "metrics"], text.replaceAll('\\"', '"')).status).not.toBe(0);
});

test("it also accepts the names of the metrics that only other jobs have", () => {
  const histogram = { boundsMs: [1], counts: [1, 1], sumMs: 3 };
  const families = Object.values(list).flat();
  const text = families.map((family) => familyText(family, [[{}, family.type === "histogram" ? histogram : 1]]));
  expect(promtool(["check", "metrics"], text.join(""))).toEqual(ACCEPTED);
});

test("the alerts are valid, and fire when they should", () => {
  expect(promtool(["check", "rules", join(PROJECT_ROOT, "deploy/prometheus/alerts.yaml")])).toEqual(SUCCESS);
  expect(promtool(["test", "rules", join(PROJECT_ROOT, "test/servers/prometheus/alerts.test.yaml")])).toEqual(SUCCESS);
});

test("the dashboard's queries are valid", () => {
  const { panels } = JSON.parse(readFileSync(join(PROJECT_ROOT, "deploy/grafana/dashboard.json"), "utf8"));
  const queries = panels.flatMap(({ targets }) => targets.map(({ expr }) => expr.replaceAll("$__rate_interval", "1m")));
  const rules = queries.map((expr, index) => ({ record: `query${index}`, expr }));
  const cwd = tempFolder({ "rules.json": JSON.stringify({ groups: [{ name: "dashboard", rules }] }) });
  expect(promtool(["check", "rules", join(cwd, "rules.json")])).toEqual(SUCCESS);
});
