import { execFileSync, spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { remote } from "millrace";
import { describe, expect, test } from "vitest";
import { scripted } from "../engine/scripted.js";
import { jsonLinesOf, linesOf, millrace, PROJECT_ROOT } from "../support/command.js";
import { tempFolder } from "../support/temp-folder.js";
import { startService } from "./service-process.js";

const inProject = (path) => join(PROJECT_ROOT, path);
const sorted = (bursts) => bursts.map((burst) => JSON.stringify(burst)).sort();

function expectedBursts() {
  const rows = [...new Set(linesOf(readFileSync(inProject("examples/data/usage.csv"), "utf8")).slice(1))]
    .map((line) => line.split(","))
    .map(([, time, customer, , amount]) => ({ time: Date.parse(time), customer, cents: Math.round(100 * amount) }))
    .sort((a, b) => a.time - b.time);
  const bursts = [];
  const last = {};
  for (const { time, customer, cents } of rows) {
    if (!(time < last[customer] + 3_600_000)) bursts.push({ customer, calls: 0, cents: 0 });
    const burst = bursts.findLast((other) => other.customer === customer);
    burst.calls++;
    burst.cents += cents;
    last[customer] = time;
  }
  return bursts;
}

async function expectExampleToWork({ address }) {
  const env = { BURSTS_ADDRESS: address };
  const { status, stdout, stderr } = await millrace("run examples/remote/pipeline.ts", { cwd: PROJECT_ROOT, env });
  expect(status, stderr).toBe(0);
  expect(jsonLinesOf(stdout).length).toBeGreaterThan(20);
  expect(sorted(jsonLinesOf(stdout))).toEqual(sorted(expectedBursts()));
}

test("the TypeScript service finds the sample's bursts", async () => {
  const args = [
    inProject("node_modules/jiti/lib/jiti-cli.mjs"),
    inProject("examples/remote/service.ts"),
    "127.0.0.1:0",
  ];
  await expectExampleToWork(await startService(process.execPath, args));
});

// Debian's packages are for its own interpreter, which need not be the first on the PATH.
const python = ["/usr/bin/python3", "python3"].find(
  (program) => spawnSync(program, ["-c", "import grpc, google.protobuf"]).status === 0,
);

describe.skipIf(!python || spawnSync("protoc", ["--version"]).status !== 0)("the Python service", () => {
  function start() {
    const generated = tempFolder();
    execFileSync("protoc", ["-I", inProject("proto/millrace/v1"), `--python_out=${generated}`, "computation.proto"]);
    return startService(python, [inProject("examples/remote/service.py"), "127.0.0.1:0"], { PYTHONPATH: generated });
  }

  test("finds the sample's bursts", async () => {
    await expectExampleToWork(await start());
  });

  test("stops the job with its traceback", async () => {
    const { job, send } = await scripted(remote((await start()).address, { ordered: true }));
    await send({ euros: 1 });
    await expect(job.finish()).rejects.toThrow(
      /key "k", record { euros: 1 }.*KeyError.*service\.py", line \d+, in handle/s,
    );
  });
});
