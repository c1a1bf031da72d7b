import { Worker } from "node:worker_threads";

const LOOK_EVERY_MS = 100;

/** A thread's whole program, as text, since that starts sooner than a module. An orphan is given another parent. */
const WATCH = `
  const { workerData: supervisor } = require("node:worker_threads");
  const never = new Int32Array(new SharedArrayBuffer(4));
  while (process.ppid === supervisor) Atomics.wait(never, 0, 0, ${LOOK_EVERY_MS});
  process.kill(process.pid, "SIGKILL");
`;

/** Kills this process once its supervisor is gone, even if a handler never lets the event loop turn again. */
export function dieWithSupervisor(pid: number): void {
  const die = (): void => void process.kill(process.pid, "SIGKILL");
  process.on("disconnect", die);
  // Asked for, the thread's streams are not piped to ours, which are then left alone until something prints.
  new Worker(WATCH, { eval: true, workerData: pid, execArgv: [], env: {}, stdout: true, stderr: true }).unref();
}
