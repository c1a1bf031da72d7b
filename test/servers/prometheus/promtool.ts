import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { alone, aptGet, INSTALLS, onPath } from "../support/programs.js";

const FOLDER = join(INSTALLS, "prometheus");
const UNPACKED = join(FOLDER, "usr/bin/promtool");

/** Debian's package is only unpacked, since installing it would start a server. */
function unpack() {
  if (existsSync(UNPACKED)) return UNPACKED;
  if (!onPath("apt-get")) throw new Error("These tests need promtool, which comes with Prometheus, on the PATH");
  mkdirSync(FOLDER, { recursive: true });
  aptGet(["download", "prometheus"], FOLDER);
  const archive = readdirSync(FOLDER).find((name) => name.endsWith(".deb"));
  execFileSync("dpkg", ["-x", archive, "."], { cwd: FOLDER, stdio: "pipe" });
  return UNPACKED;
}

export async function findPromtool() {
  const path = onPath("promtool") ?? (await alone(unpack));
  return (args: string[], input = "") => {
    const { status, stdout, stderr } = spawnSync(path, args, { input, encoding: "utf8" });
    return { status, printed: stdout + stderr };
  };
}
