import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { alone, INSTALLS, onPath } from "../support/programs.js";

const FOLDER = join(INSTALLS, "prometheus");
const UNPACKED = join(FOLDER, "usr/bin/promtool");

/** Debian's package is only unpacked, since installing it would start a server. */
function unpack() {
  if (existsSync(UNPACKED)) return UNPACKED;
  if (!onPath("apt-get")) throw new Error("These tests need promtool, which comes with Prometheus, on the PATH");
  mkdirSync(FOLDER, { recursive: true });
  const run = (command, ...args) => execFileSync(command, args, { cwd: FOLDER, stdio: "pipe" });
  if (process.getuid?.() === 0) run("apt-get", "update", "-qq");
  run("apt-get", "download", "prometheus");
  run(
    "dpkg",
    "-x",
    readdirSync(FOLDER).find((name) => name.endsWith(".deb")),
    ".",
  );
  return UNPACKED;
}

export async function findPromtool() {
  const path = onPath("promtool") ?? (await alone(unpack));
  return (args: string[], input = "") => {
    const { status, stdout, stderr } = spawnSync(path, args, { input, encoding: "utf8" });
    return { status, printed: stdout + stderr };
  };
}
