// Generates the protobuf code, compiles src/ to build/ with its types in dist/, and bundles build/ into dist/.
import { execFileSync } from "node:child_process";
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
import { isAbsolute, resolve } from "node:path";
import { build } from "rolldown";

const PROTO_DIR = "proto/millrace/v1";
const run = (script, ...args) =>
  execFileSync(process.execPath, [`node_modules/${script}`, ...args], { stdio: "inherit" });

function isStale(target) {
  const inputs = ["scripts/build.mjs", ...readdirSync(PROTO_DIR).map((file) => `${PROTO_DIR}/${file}`)];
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
  copyFileSync(`${target}.js`, `build/generated/${name}.js`);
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
  await build({
    input: Object.fromEntries(names.map((name) => [name, `build/${name}.js`])),
    external: (id, importer) => importer !== undefined && !id.startsWith(".") && !isAbsolute(id),
    platform: "node",
    output: { dir: "dist", chunkFileNames: "chunks/[name].js" },
  });
  chmodSync(bin.millrace, 0o755);
}

for (const dir of ["src/generated", "build/generated", "dist/generated"]) mkdirSync(dir, { recursive: true });
const protos = readdirSync(PROTO_DIR).map((file) => `${PROTO_DIR}/${file}`);
const isStored = (proto) => proto.endsWith("/stored.proto");
// Apart, so that a job which serves nothing loads only the few messages that it stores.
generate("stored", protos.filter(isStored));
const isOfLogs = (proto) => proto.startsWith(`${PROTO_DIR}/log`);
generate("log", protos.filter(isOfLogs));
const served = protos.filter((proto) => !isStored(proto) && !isOfLogs(proto));
generate("rpc", served);
describe("descriptors.binpb", ["proto", "node_modules/grpc-health-check/proto"]);
try {
  run("typescript/bin/tsc", "--declarationDir", "dist");
} catch {
  process.exitCode = 1; // The compiler has printed why.
}
await bundle();
