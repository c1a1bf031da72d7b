// Generates the protobuf code, compiles src/ to build/ with its types in dist/, and bundles build/ and the
// console's page into dist/.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import {
  chmodSync,
  copyFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { dirname, isAbsolute, join, resolve } from "node:path";
import { buildPage, PAGE_SOURCE } from "./build-page.mjs";
import { chunkByRoots } from "./chunks.mjs";

const PROTO_DIR = "proto/millrace";
const INPUTS = ["src", "proto", "scripts", "package.json", "package-lock.json", "tsconfig.json"];
const OUTPUTS = ["src/generated", "build", "dist"];
const STAMP = "build/stamp";
const run = (script, ...args) =>
  execFileSync(process.execPath, [`node_modules/${script}`, ...args], { stdio: "inherit" });

function filesUnder(path) {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (stats?.isDirectory()) return readdirSync(path).flatMap((name) => filesUnder(`${path}/${name}`));
  return stats ? [path] : [];
}

function digestOf(files) {
  const hash = createHash("sha256");
  for (const file of files) hash.update(`\0${file}\0`).update(readFileSync(file));
  return hash.digest("hex");
}

function isStale(target) {
  const inputs = ["scripts/build.mjs", ...filesUnder(PROTO_DIR)];
  const builtMs = existsSync(target) ? statSync(target).mtimeMs : 0;
  return inputs.some((input) => statSync(input).mtimeMs > builtMs);
}

function generate(name, protos) {
  const target = `src/generated/${name}`;
  if (isStale(`${target}.d.ts`)) {
    const lean = ["--no-verify", "--no-convert", "--no-delimited", "--no-create", "--no-typeurl", "--no-service"];
    const output = ["-t", "static-module", "-w", "esm", "-r", name, "-o", `${target}.js`];
    run("protobufjs-cli/bin/pbjs", ...output, ...lean, "--force-number", "-p", "proto", ...protos);
    run("protobufjs-cli/bin/pbts", "-o", `${target}.d.ts`, `${target}.js`);
  }
  copyFileSync(`${target}.d.ts`, `dist/generated/${name}.d.ts`);
}

// What reflection serves. Descriptors that protobufjs makes have faults that grpcurl refuses, so buf makes them.
function describe(name, roots) {
  const target = `src/generated/${name}`;
  if (isStale(target)) {
    const buf = resolve("node_modules/@bufbuild/buf/bin/buf");
    const command = [buf, "build", "--config", '{"version":"v2"}', "--as-file-descriptor-set", "-o", "-"];
    const sets = roots.map((cwd) => execFileSync(process.execPath, command, { cwd }));
    // Encoded messages that are joined decode as one.
    writeFileSync(target, Buffer.concat(sets));
  }
  copyFileSync(target, `dist/generated/${name}`);
}

// Node takes about a millisecond to load each module, which was most of a small job's time. Chunks lie as deep in
// dist/ as the modules of src/cli do in src/, so that a path relative to either holds.
async function bundle() {
  const { exports, bin } = JSON.parse(readFileSync("package.json", "utf8"));
  const files = [
    ...Object.values(exports).flatMap((entry) => entry.default ?? []),
    bin.millrace,
    "dist/cli/worker-main.js",
  ];
  const names = files.map((file) => /dist\/(.*)\.js$/.exec(file)[1]);
  rmSync("dist/chunks", { recursive: true, force: true });
  const { build } = await import("rolldown");
  await build({
    input: Object.fromEntries(names.map((name) => [name, `build/${name}.js`])),
    external: (id, importer) => importer !== undefined && !id.startsWith(".") && !isAbsolute(id),
    platform: "node",
    preserveEntrySignatures: "allow-extension",
    output: {
      dir: "dist",
      chunkFileNames: "chunks/[name].js",
      comments: { jsdoc: false },
      codeSplitting: { groups: [chunkByRoots()] },
    },
  });
  chmodSync(bin.millrace, 0o755);
}

// Installing, testing and packing each ask for a build, and one is enough while no input or output has changed.
const inputDigest = digestOf(INPUTS.flatMap(filesUnder).filter((file) => !file.startsWith("src/generated/")));
const stamp = () => inputDigest + digestOf(OUTPUTS.flatMap(filesUnder).filter((file) => file !== STAMP));
if (existsSync(STAMP) && readFileSync(STAMP, "utf8") === stamp()) process.exit();

for (const dir of ["src/generated", "dist/generated"]) mkdirSync(dir, { recursive: true });
const protos = filesUnder(PROTO_DIR);
const isStored = (proto) => proto.endsWith("/stored/v1/shard.proto");
// Apart, so that a job which serves nothing loads only the few messages that it stores.
generate("stored", protos.filter(isStored));
const isOfLogs = (proto) => proto.includes("/v1/log");
generate("log", protos.filter(isOfLogs));
const served = protos.filter((proto) => !isStored(proto) && !isOfLogs(proto));
generate("rpc", served);
describe("descriptors.binpb", ["proto", "node_modules/grpc-health-check/proto"]);
// With these, build/ runs as it is, which the tests make use of.
for (const file of filesUnder("src").filter((file) => !file.endsWith(".ts") && !file.startsWith(`${PAGE_SOURCE}/`))) {
  const copy = join("build", file.slice("src".length));
  mkdirSync(dirname(copy), { recursive: true });
  copyFileSync(file, copy);
}
try {
  run("typescript/bin/tsc", "--declarationDir", "dist");
} catch {
  process.exitCode = 1; // The compiler has printed why.
}
await Promise.all([bundle(), buildPage()]);
if (!process.exitCode) writeFileSync(STAMP, stamp());
