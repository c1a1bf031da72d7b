// Generates the protobuf code, then compiles src/ to dist/.
import { execFileSync } from "node:child_process";
import { chmodSync, copyFileSync, existsSync, mkdirSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";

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
  for (const extension of ["js", "d.ts"]) copyFileSync(`${target}.${extension}`, `dist/generated/${name}.${extension}`);
}

// What reflection serves. Descriptors that protobufjs makes have faults that grpcurl refuses, so buf makes them.
function describe(name, roots) {
  const target = `src/generated/${name}`;
  if (isStale(target)) {
    const buf = resolve("node_modules/@bufbuild/buf/bin/buf");
    const build = [buf, "build", "--config", '{"version":"v2"}', "--as-file-descriptor-set", "-o", "-"];
    const sets = roots.map((cwd) => execFileSync(process.execPath, build, { cwd }));
    // Encoded messages that are joined decode as one.
    writeFileSync(target, Buffer.concat(sets));
  }
  copyFileSync(target, `dist/generated/${name}`);
}

for (const dir of ["src/generated", "dist/generated"]) mkdirSync(dir, { recursive: true });
const protos = readdirSync(PROTO_DIR).map((file) => `${PROTO_DIR}/${file}`);
const isStored = (proto) => proto.endsWith("/stored.proto");
// Apart, so that a job which serves nothing loads only the few messages that it stores.
generate("stored", protos.filter(isStored));
const served = protos.filter((proto) => !isStored(proto));
generate("rpc", served);
describe("descriptors.binpb", ["proto", "node_modules/grpc-health-check/proto"]);
try {
  run("typescript/bin/tsc");
} catch {
  process.exitCode = 1; // The compiler has printed why.
}
if (existsSync("dist/cli/main.js")) chmodSync("dist/cli/main.js", 0o755);
