import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { witnessedCommit } from "../../src/state/level/level-store.js";
import { linesOf, millrace, type Outcome, type RunningCommand, startMillrace } from "../support/command.js";
import { tempFolder } from "../support/temp-folder.js";
import { type Pace, shortTurns } from "./short-turns.js";

export const WINDOWS = "--time ts --key key --window 10s --max-delay 2s --count --sum value";

/** One `millrace aggregate` job, to be run undisturbed in one folder and with faults in another. */
export class FaultJob {
  readonly root: string;
  readonly cwd: string;
  readonly args: string;
  readonly outputs: readonly [out: string, late: string, rejects: string];
  #calm: Outcome | undefined;

  constructor(inputs: Record<string, Uint8Array>, flags: string, out = "out.ndjson") {
    this.root = tempFolder(inputs);
    this.cwd = join(this.root, "faulty");
    for (const folder of ["calm", "faulty"]) mkdirSync(join(this.root, folder));
    const paths = Object.keys(inputs).map((name) => `../${name}`);
    this.args = `aggregate ${paths.join(" ")} ${flags} --state state --out ${out} --late late --rejects rejects`;
    this.outputs = [out, "late", "rejects"];
  }

  async runUndisturbed(moreFlags = ""): Promise<void> {
    this.#calm = await millrace(`${this.args} ${moreFlags}`, { cwd: join(this.root, "calm") });
    expect(this.#calm.status, this.#calm.stderr).toBe(0);
    for (const name of this.outputs) expect(this.sizeOf(name, "calm"), name).toBeGreaterThan(0);
  }

  start(moreFlags = "", pace?: Pace): RunningCommand {
    return startMillrace(`${this.args} ${moreFlags}`, { cwd: this.cwd, env: shortTurns(pace) });
  }

  /** Runs the job to its end, and compares its files and its summary's counts with the undisturbed run's. */
  async expectToFinishAlike(moreFlags = ""): Promise<void> {
    const { status, stderr } = await millrace(`${this.args} ${moreFlags}`, { cwd: this.cwd });
    expect(status, stderr).toBe(0);
    for (const name of this.outputs) {
      const [found, wanted] = ["faulty", "calm"].map((folder) => linesOf(String(this.read(name, folder))).sort());
      const at = wanted.findIndex((line, index) => line !== found[index]);
      expect({ name, line: found[at], lines: found.length }).toEqual({ name, line: wanted[at], lines: wanted.length });
    }
    const counts = (summary = "") => linesOf(summary).filter((line) => /^\d/.test(line));
    expect(counts(stderr)).toEqual(counts(this.#calm?.stderr));
    expect(counts(stderr)[0]).toMatch(/counted.*late.*rejected/);
  }

  read(name: string, folder = "faulty"): Buffer {
    const path = join(this.root, folder, name);
    return existsSync(path) ? readFileSync(path) : Buffer.alloc(0);
  }

  sizeOf(name: string, folder = "faulty"): number {
    return statSync(join(this.root, folder, name), { throwIfNoEntry: false })?.size ?? 0;
  }

  /** The part of the results that has been written, from 0 to 1. */
  get progress(): number {
    return this.sizeOf(this.outputs[0]) / this.sizeOf(this.outputs[0], "calm");
  }

  /** The folder of the job's one store, once it is there. */
  get store(): string | undefined {
    const shards = join(this.cwd, "state", "shards");
    const [name] = existsSync(shards) ? readdirSync(shards) : [];
    return name && join(shards, name);
  }

  get commits(): number {
    return (this.store && witnessedCommit(this.store)) || 0;
  }

  /** Returns a check that the outputs still start with what they hold now: nothing shown is ever taken back. */
  rememberOutputs(): () => void {
    const hash = (bytes: Buffer) => createHash("sha1").update(bytes).digest("hex");
    const seen = this.outputs.map((name) => this.read(name)).map((bytes) => [bytes.length, hash(bytes)] as const);
    return () => {
      const now = this.outputs.map((name, index) => hash(this.read(name).subarray(0, seen[index][0])));
      expect(now).toEqual(seen.map(([, digest]) => digest));
    };
  }
}

/** Waits until the running command has brought something about. It fails if the command ends first. */
export async function until({ child, outcome }: RunningCommand, happened: () => boolean): Promise<void> {
  while (!happened()) {
    if (child.exitCode !== null || child.signalCode !== null) expect.fail(`ended early: ${(await outcome).stderr}`);
    await sleep(4);
  }
}

export async function killAfter({ child, outcome }: RunningCommand, delayMs: number): Promise<void> {
  if (delayMs >= 1) await sleep(delayMs);
  child.kill("SIGKILL");
  const { signal, stderr } = await outcome;
  expect({ signal, stderr }).toEqual({ signal: "SIGKILL", stderr: "" });
}
