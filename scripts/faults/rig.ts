import { type ChildProcess, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { freeAddresses, signal, workersOf } from "./processes.js";

export const LAYOUTS = ["isolate", "workers", "nodes", "moves"] as const;
export type LayoutName = (typeof LAYOUTS)[number];

export const COMMAND = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));
const PIPELINE = fileURLToPath(new URL("pipeline.ts", import.meta.url));
const NODES = ["charges", "count", "receipts"];

/** The job of pipeline.ts as real processes. It starts a killed command again, as a service manager would. */
export class Rig {
  readonly token = randomUUID();
  readonly address: string;
  readonly supervised: boolean;
  /** All that the commands have printed. */
  log = "";
  /** Set when a command has ended by itself. */
  failure: Error | undefined;
  readonly #commands = new Set<ChildProcess>();
  #closed = false;

  static async start(layout: LayoutName, folder: string, pipeline = PIPELINE): Promise<Rig> {
    return new Rig(layout, folder, pipeline, await freeAddresses(NODES.length));
  }

  private constructor(layout: LayoutName, folder: string, pipeline: string, addresses: readonly string[]) {
    this.address = addresses[0]!;
    this.supervised = layout !== "nodes";
    if (this.supervised) {
      const spread = layout === "isolate" ? ["--isolate"] : ["--workers", layout === "moves" ? "1" : "2"];
      const state = join(folder, "state");
      this.#keep(["run", pipeline, ...spread, "--state", state, "--listen", this.address, "--hang-timeout", "2s"]);
      return;
    }
    const config = join(folder, "nodes.json");
    const nodes = Object.fromEntries(NODES.map((name, index) => [name, addresses[index]]));
    writeFileSync(config, JSON.stringify({ isolate: true, nodes }));
    for (const name of NODES)
      this.#keep(["node", pipeline, "--config", config, "--name", name, "--state", join(folder, name)]);
  }

  /** The supervisor, or the nodes. */
  get commands(): number[] {
    return Array.from(this.#commands, ({ pid }) => pid!);
  }

  /** The processes that host shards. */
  get hosts(): number[] {
    return this.supervised ? this.commands.flatMap((pid) => workersOf(pid)) : this.commands;
  }

  async close(): Promise<void> {
    this.#closed = true;
    const ends = Array.from(this.#commands, (command) => once(command, "close"));
    for (const pid of new Set([...this.hosts, ...this.commands])) signal(pid, "SIGKILL");
    await Promise.all(ends);
  }

  #keep(args: readonly string[]): void {
    const env = { ...process.env, MILLRACE_TOKEN: this.token };
    const command = spawn(process.execPath, [COMMAND, ...args], { env, stdio: ["ignore", "ignore", "pipe"] });
    this.#commands.add(command);
    command.stderr.on("data", (text: Buffer) => {
      this.log += text;
    });
    command.on("exit", (status, killedBy) => {
      this.#commands.delete(command);
      if (this.#closed) return;
      if (killedBy === "SIGKILL") this.#keep(args);
      else this.failure ??= new Error(`millrace ${args[0]} ended with ${status ?? killedBy}`);
    });
  }
}
