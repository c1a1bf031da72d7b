import { spawn } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";

export interface LiveJob {
  readonly address: string;
  /** Stops it cleanly. Throws if it has failed. */
  stop(): Promise<void>;
}

export const nearby = (path: string): string => fileURLToPath(new URL(path, import.meta.url));

/** Runs one of the pipelines, and resolves once it takes calls. */
export async function startJob(pipeline: string, flags: readonly string[]): Promise<LiveJob> {
  const words = [nearby("../dist/cli/main.js"), "run", nearby(`pipelines/${pipeline}.ts`), ...flags];
  const child = spawn(process.execPath, words, { stdio: ["ignore", "inherit", "pipe"] });
  const kill = (): void => void child.kill("SIGKILL");
  process.on("exit", kill);
  let stderr = "";
  const ended = once(child, "close").then(([status]) => {
    process.off("exit", kill);
    if (status !== 0) throw new Error(`the ${pipeline} job ended with ${status}:\n${stderr}`);
  });
  const address = await new Promise<string>((resolve, reject) => {
    ended.catch(reject);
    child.stderr.on("data", (chunk: Buffer) => {
      stderr += chunk;
      const listening = /^listening on (\S+)\n/m.exec(stderr);
      if (listening) resolve(listening[1]!);
    });
  });
  return {
    address,
    stop(): Promise<void> {
      child.kill("SIGTERM");
      return ended;
    },
  };
}
