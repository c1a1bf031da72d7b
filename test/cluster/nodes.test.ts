import { execFileSync } from "node:child_process";
import { appendFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, it } from "vitest";
import { freeAddresses } from "../../scripts/faults/processes.js";
import { readNodeConfig } from "../../src/cluster/node-config.js";
import { fileSink, fileSource, pipeline } from "../../src/index.js";
import { millrace, startMillrace } from "../support/command.js";
import { tempFolder } from "../support/temp-folder.js";
import { counterPipeline, counts, KEYS, ONE_OF_EACH, sortedLines, whileRunning } from "./jobs.js";

const MB = 1e6;
/** Records go from `main` to `heavy` and back. */
const TWO_NODES = { node: '"heavy"' };

async function nodesIn(files: Record<string, string>, names: string[], isolate = false) {
  const addresses = await freeAddresses(names.length);
  const nodes = Object.fromEntries(names.map((name, index) => [name, addresses[index]]));
  const cwd = tempFolder({ ...files, "nodes.json": JSON.stringify({ isolate, nodes }) });
  const start = (name: string, file = "p.mjs") =>
    startMillrace(`node ${file} --config nodes.json --name ${name} --state state-${name}`, { cwd });
  return { cwd, nodes, start };
}

describe("nodes that are started by hand", () => {
  it("wait for each other in any order, and all end when a finite job is over", async () => {
    const files = { "p.mjs": counterPipeline(), "in.ndjson": ONE_OF_EACH.repeat(50) };
    const { cwd, nodes, start } = await nodesIn(files, ["in", "count", "out"], true);
    const [sink, source] = [start("out"), start("in")];
    const waiting = `millrace: waiting for node count at ${nodes.count}\n`;
    await whileRunning(source, "a word on the missing node", () => source.printed.stderr.includes(waiting));
    const outcomes = await Promise.all([source, start("count"), sink].map(({ outcome }) => outcome));
    expect(outcomes.map(({ status, stderr }) => [status, stderr.split("\n").at(-2)])).toEqual([
      [0, "in  2,000 read"],
      [0, "count  2,000 in, 2,000 out"],
      [0, "out  2,000 written"],
    ]);
    expect(sortedLines(cwd)).toEqual(counts(50));
  });

  it("go on while one is stopped and comes back with other handler code", async () => {
    const live = { ...TWO_NODES, source: "{ follow: true }" };
    const files = {
      "p.mjs": counterPipeline(live),
      "next.ts": counterPipeline({ ...live, onRecord: 'fs.writeFileSync("upgraded", "yes")' }),
      "in.ndjson": ONE_OF_EACH,
    };
    const { cwd, start } = await nodesIn(files, ["main", "heavy"]);
    const [main, heavy] = [start("main"), start("heavy")];
    await whileRunning(main, "results", () => sortedLines(cwd).length === counts(1).length);
    heavy.child.kill("SIGTERM");
    expect(await heavy.outcome).toMatchObject({ status: 0, stderr: expect.stringContaining("Stopped. Run the same") });
    appendFileSync(join(cwd, "in.ndjson"), ONE_OF_EACH);
    await whileRunning(start("heavy", "next.ts"), "more results", () => sortedLines(cwd).length >= counts(2).length);
    expect(sortedLines(cwd)).toEqual(counts(2));
    expect(sortedLines(cwd, "upgraded")).toEqual(["yes"]);
  });

  it("take in no more than an outbox holds while a peer is down, and lose none of it", async () => {
    const text = counterPipeline().replace('"in.ndjson"', '"-"');
    const { cwd, start } = await nodesIn({ "p.mjs": text }, ["in", "count", "out"], true);
    const source = start("in");
    const { stdin, pid } = source.child;
    const round = ONE_OF_EACH.replaceAll("}", `,"padding":"${"x".repeat(MB / KEYS.length)}"}`);
    let rounds = 0;
    // A gigabyte is on offer, for as long as the node keeps taking it.
    for (let taken = true; taken && rounds < 1000; rounds++) {
      const written = new Promise((resolve) => stdin.write(round, () => resolve(true)));
      taken = Boolean(await (rounds < 32 ? written : Promise.race([written, sleep(2000, false)])));
    }
    expect(rounds).toBeLessThan(80);
    expect(1024 * Number(execFileSync("ps", ["-o", "rss=", "-p", String(pid)]))).toBeLessThan(400 * MB);
    stdin.end();
    const outcomes = await Promise.all([source, start("count"), start("out")].map(({ outcome }) => outcome));
    expect(outcomes.map(({ status }) => status)).toEqual([0, 0, 0]);
    expect(sortedLines(cwd)).toEqual(counts(rounds));
  });

  it("refuse each other when their settings differ, and say how", async () => {
    const files = {
      "p.mjs": counterPipeline(TWO_NODES),
      "other.mjs": counterPipeline({ ...TWO_NODES, source: '{ records: "items" }' }),
      "in.ndjson": ONE_OF_EACH,
    };
    const { cwd, start } = await nodesIn(files, ["main", "heavy"]);
    const runs = [start("main"), start("heavy", "other.mjs")];
    expect((await Promise.race(runs.map(({ outcome }) => outcome))).status).toBe(1);
    const difference =
      /refused .*records of "in" is (absent on node main and "items"|"items" on node heavy and absent)/;
    for (const { printed } of runs) await expect.poll(() => printed.stderr, { timeout: 20_000 }).toMatch(difference);
    expect(sortedLines(cwd)).toEqual([]);
  });

  it("need a name that the config has", async () => {
    const { cwd } = await nodesIn({ "p.mjs": counterPipeline(TWO_NODES) }, ["main", "heavy"]);
    expect(await millrace("node p.mjs --config nodes.json --name light", { cwd })).toMatchObject({
      status: 2,
      stderr: 'millrace: --name: nodes.json has no node "light"; it has main, heavy\n',
    });
  });
});

describe("a mistake in the config names the file and the field", () => {
  const app = pipeline("copy");
  app.read("in", fileSource("in.ndjson")).write("out", fileSink("out.ndjson"), { node: "writer" });
  const main = "127.0.0.1:7400";

  it.each([
    ["{", "is not JSON"],
    [[], "must hold an object"],
    [{ node: {} }, '"node" is no field'],
    [{ nodes: [main] }, "nodes: must give each node's address"],
    [{ nodes: {}, isolate: "yes" }, "isolate: must be true or false"],
    [{ nodes: { main } }, "nodes.writer: is missing; the pipeline's nodes are main, writer"],
    [{ nodes: { in: main } }, 'nodes.in: the pipeline\'s nodes are main, writer; "isolate": true makes'],
    [{ nodes: { main, writer: 7401 } }, "nodes.writer: must be an address"],
    [{ nodes: { main, writer: "localhost" } }, 'nodes.writer: "localhost" is not an address'],
    [{ nodes: { main, writer: "localhost:0" } }, "nodes.writer: its peers cannot find a node on port 0"],
    [{ nodes: { main, writer: main } }, `nodes.writer: ${main} is also the address of main`],
  ])("%j", async (config, problem) => {
    const path = join(tempFolder(), "nodes.json");
    writeFileSync(path, typeof config === "string" ? config : JSON.stringify(config));
    await expect(readNodeConfig(path, app.topology())).rejects.toThrow(`${path}: ${problem}`);
  });
});
