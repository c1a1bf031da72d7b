import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";

export interface Invocation {
  readonly command: readonly [program: string, ...args: string[]];
  readonly env?: Readonly<Record<string, string>>;
}

/** Summed over a process and its descendants. All are zero where there is no /proc. */
export interface Costs {
  readonly cpuSeconds: number;
  /** Zero for a very short run. */
  readonly peakRssBytes: number;
  /** To disk, output included. */
  readonly writtenBytes: number;
}

export interface Measurement extends Costs {
  readonly seconds: number;
  readonly stdout: string;
}

const TICKS_PER_SECOND = 100;
const RSS_POLL_MS = 50;

/** Runs a program to its end. Throws if it fails. Its CPU time and writes take in any other child that ends meanwhile. */
export async function measure({ command: [program, ...args], env }: Invocation): Promise<Measurement> {
  const before = spentSoFar();
  const startMs = performance.now();
  const child = spawn(program, args, { env: { ...process.env, ...env }, stdio: ["ignore", "pipe", "pipe"] });
  const stdout: Buffer[] = [];
  const stderr: Buffer[] = [];
  child.stdout.on("data", (chunk: Buffer) => stdout.push(chunk));
  child.stderr.on("data", (chunk: Buffer) => stderr.push(chunk));
  let peakRssBytes = 0;
  const poll = setInterval(() => {
    peakRssBytes = Math.max(peakRssBytes, treePeakRssBytes(String(child.pid)));
  }, RSS_POLL_MS);
  const [status, signal] = await once(child, "close").finally(() => clearInterval(poll));
  const seconds = (performance.now() - startMs) / 1000;
  if (status !== 0)
    throw new Error(`${program} ${args.join(" ")} ended with ${status ?? signal}:\n${Buffer.concat(stderr)}`);
  const after = spentSoFar();
  return {
    seconds,
    cpuSeconds: after.cpuSeconds - before.cpuSeconds,
    peakRssBytes,
    writtenBytes: after.writtenBytes - before.writtenBytes,
    stdout: Buffer.concat(stdout).toString(),
  };
}

/** The kernel adds a child's counts to its parent's when it ends. See proc(5): cutime, cstime and write_bytes. */
function spentSoFar(): Omit<Costs, "peakRssBytes"> {
  const [userTicks = 0, systemTicks = 0] = readProc("self/stat").replace(/.*\) /s, "").split(" ").slice(13).map(Number);
  return {
    cpuSeconds: (userTicks + systemTicks) / TICKS_PER_SECOND,
    writtenBytes: Number(/^write_bytes: (\d+)/m.exec(readProc("self/io"))?.[1] ?? 0),
  };
}

/** The kernel keeps each process's high-water mark, so a spike between two polls is not missed. */
function treePeakRssBytes(pid: string): number {
  const ownKiB = Number(/^VmHWM:\s*(\d+)/m.exec(readProc(`${pid}/status`))?.[1] ?? 0);
  const children = readProc(`${pid}/task/${pid}/children`).split(" ").filter(Boolean);
  return children.reduce((total, child) => total + treePeakRssBytes(child), ownKiB * 1024);
}

function readProc(path: string): string {
  try {
    return readFileSync(`/proc/${path}`, "utf8");
  } catch {
    return ""; // The process has just ended, or this is not Linux.
  }
}
