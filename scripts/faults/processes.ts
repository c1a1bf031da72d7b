import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";

const PATIENCE_MS = 60_000;

/** The process ids of a supervisor's workers. With `shard`, of the one that has begun to host it. */
export function workersOf(supervisor: number, shard?: string): number[] {
  return childrenOf(supervisor, shard === undefined ? "." : `^millrace worker .*${shard}`);
}

export function childrenOf(parent: number, commandPattern = "."): number[] {
  const { stdout, error } = spawnSync("pgrep", ["-P", String(parent), "-f", commandPattern], { encoding: "utf8" });
  if (error) throw error;
  return stdout.split("\n").filter(Boolean).map(Number);
}

/** False when the process is gone already. */
export function signal(pid: number, name: NodeJS.Signals): boolean {
  try {
    return process.kill(pid, name);
  } catch {
    return false;
  }
}

/** Loopback addresses that were free a moment ago. */
export async function freeAddresses(count: number): Promise<string[]> {
  const servers = Array.from({ length: count }, () => createServer().listen(0, "127.0.0.1"));
  await Promise.all(servers.map((server) => once(server, "listening")));
  const addresses = servers.map((server) => `127.0.0.1:${(server.address() as AddressInfo).port}`);
  await Promise.all(servers.map((server) => once(server.close(), "close")));
  return addresses;
}

export async function waitUntil(what: string, holds: () => boolean, pollMs = 5): Promise<void> {
  const deadline = performance.now() + PATIENCE_MS;
  while (!holds()) {
    if (performance.now() > deadline) throw new Error(`waited ${PATIENCE_MS / 1000}s in vain for ${what}`);
    await sleep(pollMs);
  }
}
