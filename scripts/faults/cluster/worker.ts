import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { rmSync } from "node:fs";
import { COMMAND } from "../rig.js";

export interface WorkerPlan {
  readonly name: string;
  readonly address: string;
  readonly state: string;
  /** Words to put before the command. */
  readonly launcher?: readonly string[];
  onOutput(text: string): void;
  /** It has ended though nobody asked it to, or has ended badly. */
  onFailure(error: Error): void;
}

/** The command's words, less those that the worker adds. */
export interface Release {
  readonly words: readonly string[];
  readonly env?: Readonly<Record<string, string>>;
}

/** One place in a cluster, and the process that has it, if any. */
export class Worker {
  readonly name: string;
  readonly address: string;
  /** It takes calls, and would drain on SIGTERM. */
  isListening = false;
  readonly #plan: WorkerPlan;
  #child: ChildProcess | undefined;
  #sent: NodeJS.Signals | undefined;

  constructor(plan: WorkerPlan) {
    this.name = plan.name;
    this.address = plan.address;
    this.#plan = plan;
  }

  get isRunning(): boolean {
    return this.#child !== undefined;
  }

  /** Precondition: it is not running. */
  start({ words, env }: Release): void {
    const { name, address, state, launcher = [], onOutput, onFailure } = this.#plan;
    const own = ["--worker-name", name, "--listen", address, "--state", state];
    const [program, ...args] = [...launcher, process.execPath, COMMAND, ...words, ...own];
    const child = spawn(program!, args, { env: { ...process.env, ...env }, stdio: ["ignore", "ignore", "pipe"] });
    const endWithThisProcess = (): void => void child.kill("SIGKILL");
    process.on("exit", endWithThisProcess);
    this.#child = child;
    this.#sent = undefined;
    child.stderr.setEncoding("utf8").on("data", (text: string) => {
      if (text.includes("listening on")) this.isListening = true;
      onOutput(text);
    });
    child.on("close", (status, killedBy) => {
      process.off("exit", endWithThisProcess);
      this.#child = undefined;
      this.isListening = false;
      const isAsAsked = this.#sent === "SIGTERM" ? status === 0 : this.#sent === "SIGKILL" && killedBy !== null;
      if (!isAsAsked) onFailure(new Error(`${name} ended with ${status ?? killedBy}`));
    });
  }

  signal(name: NodeJS.Signals): void {
    if (name === "SIGTERM" || name === "SIGKILL") this.#sent = name;
    this.#child?.kill(name);
  }

  async kill(): Promise<void> {
    if (this.#child) await Promise.all([once(this.#child, "close"), this.signal("SIGKILL")]);
  }

  deleteDisk(): void {
    rmSync(this.#plan.state, { recursive: true, force: true });
  }
}
