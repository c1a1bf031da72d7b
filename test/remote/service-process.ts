import { spawn } from "node:child_process";
import { once } from "node:events";
import { onTestFinished } from "vitest";

/** Starts a program that prints `listening on HOST:PORT`. It is killed if it outlives the current test. */
export async function startService(program, args, env = {}) {
  const child = spawn(program, args, { env: { ...process.env, ...env }, stdio: ["ignore", "pipe", "inherit"] });
  const closed = once(child, "close");
  const kill = async () => {
    child.kill("SIGKILL");
    await closed;
  };
  onTestFinished(kill);
  const [printed] = await Promise.race([once(child.stdout, "data"), closed]);
  const address = /listening on (\S+)/.exec(String(printed))?.[1];
  if (address === undefined) throw new Error(`the service did not start: ${printed}`);
  return { address, kill };
}
