import { existsSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { Ledger } from "../../scripts/faults/ledger.js";
import { waitUntil } from "../../scripts/faults/processes.js";
import { Rig } from "../../scripts/faults/rig.js";
import { connect } from "../../src/client/index.js";
import { shardsAt } from "../../src/rpc/shards/client.js";
import { PROJECT_ROOT } from "../support/command.js";
import { tempFolder } from "../support/temp-folder.js";

/** The ledger's pipeline. The first worker that is told to take a step with a trap on it kills the trap's victims. */
const trapped = (folder: string) => `import { rmSync } from "node:fs";
  export { default } from ${JSON.stringify(join(PROJECT_ROOT, "scripts/faults/pipeline.ts"))};
  process.prependListener("message", ({ method, order }) => {
    for (const [victim, pids] of [["worker", [process.pid]], ["supervisor", [process.ppid, process.pid]]]) {
      try {
        rmSync(${JSON.stringify(folder)} + "/" + victim + " at " + (method ?? order?.kind));
      } catch {
        continue;
      }
      for (const pid of pids) process.kill(pid, "SIGKILL");
    }
  });`;

const TRAPS = [
  ["worker at commit", "undone"],
  ["worker at get", "undone"],
  // The parent has handed over all that it has, and must not run again.
  ["worker at unfollow", "made"],
  ["worker at reassign", "made"],
  ["supervisor at unfollow", "undone"],
  ["supervisor at reassign", "made"],
];

it("a kill at any step of a live move finishes or undoes it, and every record counts once and in order", {
  timeout: 240_000,
}, async () => {
  const folder = tempFolder();
  writeFileSync(join(folder, "p.ts"), trapped(folder));
  const rig = await Rig.start("workers", folder, join(folder, "p.ts"));
  const ledger = new Ledger(connect(rig.address, { security: { token: rig.token } }));
  onTestFinished(() => {
    ledger.close();
    return rig.close();
  });
  const shards = shardsAt(rig.address, { token: rig.token });
  const settle = async (count: number) => {
    await waitUntil("receipts", () => !!(rig.failure ?? ledger.failure) || ledger.settled >= count);
    expect(rig.failure ?? ledger.failure, rig.log).toBeUndefined();
  };
  const state = join(folder, "state");
  await settle(1);

  for (const [trap, outcome] of TRAPS) {
    const before = await shards.list();
    const [first, second, third] = before.shards.map(({ name }) => name);
    writeFileSync(join(folder, trap), "");
    // Either way, one shard stands by.
    await shards
      .move(third ? { kind: "merge", shard: first, neighbour: second } : { kind: "split", shard: second })
      .catch(() => {});
    await settle(ledger.sent + 1);
    expect(existsSync(join(folder, trap)), trap).toBe(false);
    await waitUntil("the move's end", () => !existsSync(join(state, "millrace.move")));
    const after = await shards.list();
    expect([trap, after.version > before.version ? "made" : "undone"], rig.log).toEqual([trap, outcome]);
    expect(readdirSync(join(state, "shards")).sort()).toEqual(
      after.shards.flatMap(({ name }) => [name, `${name}.witness`]).sort(),
    );
    await waitUntil("one worker for each shard", () => rig.hosts.length === after.shards.length, 50);
  }
  await ledger.stopSending();
  await settle(ledger.sent);
  await ledger.checkState();
  expect(rig.log).toMatch(/undid the interrupted move of.*finished the interrupted move of/s);
});
