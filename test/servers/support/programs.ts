import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";

/** Kept between runs. Not in the checkout, since a server that drops root must be able to read it. */
export const INSTALLS = join(tmpdir(), `millrace-test-servers-${process.getuid?.() ?? 0}`);
const STALE_LOCK_MS = 300_000;

export interface Program {
  readonly name: string;
  /** Its path, if the machine has it. By default, `name` on the PATH. */
  readonly find?: () => string | undefined;
  /** Packages that give it. Debian's are tried first, and only by root. */
  readonly debian?: readonly string[];
  readonly conda?: readonly string[];
}

export function onPath(name: string): string | undefined {
  const folders = (process.env.PATH ?? "").split(delimiter);
  return folders.map((folder) => join(folder, name)).find((path) => existsSync(path));
}

/**
 * The path of a program, which is installed if the machine lacks it.
 *
 * @example
 * const moto = await findOrInstall({ name: "moto_server", conda: ["moto", "flask", "flask-cors"] });
 */
export async function findOrInstall({ name, find = () => onPath(name), debian, conda }: Program): Promise<string> {
  const found = find();
  if (found) return found;
  const prefix = join(INSTALLS, name);
  const installed = () => find() ?? [join(prefix, "bin", name)].find((path) => existsSync(path));
  const path = await alone(() => {
    if (!installed() && debian && process.getuid?.() === 0 && onPath("apt-get")) {
      aptGet(["install", "-y", "-qq", "--no-install-recommends", ...debian]);
    }
    if (!installed() && conda && onPath("micromamba")) {
      execFileSync("micromamba", ["create", "-q", "-y", "-p", prefix, "-c", "conda-forge", ...conda], {
        stdio: "pipe",
      });
    }
    return installed();
  });
  if (path) return path;
  const ways = [debian && `apt-get install ${debian.join(" ")}`, conda && `conda install ${conda.join(" ")}`];
  throw new Error(`These tests need ${name}: ${ways.filter(Boolean).join(", or ")}`);
}

/** Fetches the lists of packages only if those that the machine has will not do. */
export function aptGet(args: readonly string[], cwd?: string): void {
  const options = { cwd, stdio: "pipe", env: { ...process.env, DEBIAN_FRONTEND: "noninteractive" } } as const;
  if (spawnSync("apt-get", args, options).status === 0) return;
  if (process.getuid?.() === 0) execFileSync("apt-get", ["update", "-qq"], options);
  execFileSync("apt-get", args, options);
}

/** Test files run side by side, and neither package manager can run twice at once. */
export async function alone<T>(work: () => T): Promise<T> {
  const lock = join(INSTALLS, "lock");
  mkdirSync(INSTALLS, { recursive: true, mode: 0o755 });
  for (;;) {
    try {
      mkdirSync(lock);
      break;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
      const heldSinceMs = statSync(lock, { throwIfNoEntry: false })?.mtimeMs ?? Date.now();
      if (Date.now() - heldSinceMs > STALE_LOCK_MS) rmSync(lock, { recursive: true, force: true });
      await new Promise((resolve) => setTimeout(resolve, 200));
    }
  }
  try {
    return work();
  } finally {
    rmSync(lock, { recursive: true, force: true });
  }
}
