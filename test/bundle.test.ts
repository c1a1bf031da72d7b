import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { PROJECT_ROOT } from "./support/command.js";

const { exports } = JSON.parse(readFileSync(join(PROJECT_ROOT, "package.json"), "utf8"));
const entries = Object.values(exports).flatMap((entry) => entry.default ?? []);

function printedBy(script) {
  const options = { cwd: PROJECT_ROOT, encoding: "utf8" };
  return JSON.parse(execFileSync(process.execPath, ["--input-type=module", "-e", script], options));
}

test("bundling adds no name to what an entry exports", () => {
  const [bundled, compiled] = printedBy(`
    const namesIn = (dir) => Promise.all(${JSON.stringify(entries)}.map(async (file) => Object.keys(await import(file.replace("dist", dir)))));
    console.log(JSON.stringify([await namesIn("dist"), await namesIn("build")]));`);
  expect(bundled.flat()).toContain("pipeline");
  expect(bundled).toEqual(compiled);
});

test("a console loads no gRPC", () => {
  const loaded = printedBy(`
    import { fileSink, iterableSource, pipeline } from "millrace";
    import { createRequire } from "node:module";
    const app = pipeline("empty");
    app.read("in", iterableSource(() => [])).write("out", fileSink("-"));
    await app.run({ console: 0 });
    console.log(JSON.stringify(Object.keys(createRequire(import.meta.url).cache)));`);
  const packages = new Set(loaded.map((path) => /node_modules.(@grpc|classic-level)/.exec(path)?.[1]));
  expect([packages.has("classic-level"), packages.has("@grpc")]).toEqual([true, false]);
});

test("importing the library loads neither gRPC nor LevelDB", () => {
  const loaded = printedBy(`
    import "millrace";
    import { createRequire } from "node:module";
    console.log(JSON.stringify(Object.keys(createRequire(import.meta.url).cache)));`);
  expect(loaded.filter((path) => /node_modules.(@grpc|classic-level)/.test(path))).toEqual([]);
});
