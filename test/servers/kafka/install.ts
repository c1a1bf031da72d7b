import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import Module from "node:module";
import { delimiter, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { alone, findOrInstall, INSTALLS } from "../support/programs.js";

const PACKAGE = "@confluentinc/kafka-javascript";
const VERSION = "1.11.1";
const LIBRDKAFKA = join(INSTALLS, "librdkafka");

/**
 * Makes the client loadable, here and in child processes, and gives the path of the mock broker's program.
 *
 * The package would compile librdkafka, which takes minutes. So only its binding is compiled, as one file, against
 * conda-forge's build. Debian 12's is too old for it.
 */
export async function installKafka(optimisation: "O0" | "O2" = "O0"): Promise<string> {
  const library = join(LIBRDKAFKA, "lib", "librdkafka.so");
  await findOrInstall({ name: "librdkafka", find: () => [library].find(existsSync), conda: ["librdkafka=2.14"] });
  await findOrInstall({ name: "g++", debian: ["g++"] });
  const folder = join(INSTALLS, `kafka-client-${VERSION}-abi${process.versions.modules}-${optimisation}`);
  const mock = join(folder, "mock");
  // The mock is made last, so it marks a whole installation.
  if (!existsSync(mock)) await alone(() => existsSync(mock) || build(folder, mock, optimisation));
  process.env.NODE_PATH = [join(folder, "node_modules"), process.env.NODE_PATH].filter(Boolean).join(delimiter);
  // Node reads NODE_PATH once, as it starts.
  (Module as unknown as { _initPaths(): void })._initPaths();
  return mock;
}

function build(folder: string, mock: string, optimisation: string): void {
  const run = (cwd: string, command: string, ...args: string[]) => execFileSync(command, args, { cwd, stdio: "pipe" });
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, "package.json"), "{}");
  run(
    folder,
    "npm",
    "install",
    "--prefix",
    folder,
    "--ignore-scripts",
    "--no-audit",
    "--no-fund",
    `${PACKAGE}@${VERSION}`,
  );

  const root = join(folder, "node_modules", PACKAGE);
  // The templates of common.cc must be specialised before their first use.
  const sources = new Set(["common.cc", ...readdirSync(join(root, "src")).filter((name) => name.endsWith(".cc"))]);
  writeFileSync(join(root, "all.cc"), [...sources].map((name) => `#include "src/${name}"\n`).join(""));
  mkdirSync(join(root, "build"));
  const headers = [
    ".",
    "../../nan",
    join(dirname(process.execPath), "../include/node"),
    `${LIBRDKAFKA}/include/librdkafka`,
  ];
  const linking = [`-L${LIBRDKAFKA}/lib`, `-Wl,-rpath,${LIBRDKAFKA}/lib`, "-lrdkafka"];
  const flags = ["-std=c++20", `-${optimisation}`, "-w", "-shared", "-fPIC", "-DBUILDING_NODE_EXTENSION"];
  const output = ["-o", "build/confluent-kafka-javascript.node"];
  run(root, "g++", ...flags, ...headers.map((path) => `-I${path}`), "all.cc", ...linking, "-lrdkafka++", ...output);
  run(
    folder,
    "gcc",
    "-w",
    `-I${LIBRDKAFKA}/include`,
    fileURLToPath(new URL("mock.c", import.meta.url)),
    ...linking,
    "-Wl,--allow-shlib-undefined",
    "-o",
    mock,
  );
}
