import { spawnSync } from "node:child_process";
import { cpSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { globSync } from "tinyglobby";
import { expect, test } from "vitest";
import * as exits from "../../src/cli/exit.js";
import { program } from "../../src/cli/program.js";
import * as metrics from "../../src/console/metric-list.js";
import { startKnownJob } from "../console/known-job.js";
import { PROJECT_ROOT } from "../support/command.js";
import { tempFolder } from "../support/temp-folder.js";
import { reportOnDeclarations } from "./declarations.js";
import { ADVICE, expectSnapshot, section, sorted } from "./snapshots.js";

test("the published types hold no `any`, and are those of the snapshot", async () => {
  const report = reportOnDeclarations(tempFolder());
  expect(report).not.toMatch(/\bany\b|^import /m);
  await expectSnapshot(report, "types.txt");
});

test("a module that exports what it builds compiles, with no optional peer installed", () => {
  const read = (path) => readFileSync(join(PROJECT_ROOT, path), "utf8");
  const cwd = tempFolder({ "package.json": '{ "type": "module" }', "consumer.ts": read("test/api/consumer.ts") });
  // A link would let the compiler see the checkout's own node_modules.
  for (const file of globSync(["package.json", "dist/**/*.d.ts"], { cwd: PROJECT_ROOT })) {
    cpSync(join(PROJECT_ROOT, file), join(cwd, "node_modules/millrace", file));
  }
  for (const name of ["@types/node", ...Object.keys(JSON.parse(read("package.json")).dependencies)]) {
    const link = join(cwd, "node_modules", name);
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(join(PROJECT_ROOT, "node_modules", name), link);
  }
  const flags =
    "--strict --target es2023 --module nodenext --types node --declaration --emitDeclarationOnly consumer.ts";
  expect(run("tsc", flags, cwd)).toEqual([0, ""]);
});

test("the commands, flags, variables and exit statuses are those of the snapshot", async () => {
  const statuses = Object.entries(exits).filter(([name]) => name.startsWith("EXIT_"));
  const sections = [
    ...commandSections(program(), []),
    section("environment", namesInSource(/\b(?:MILLRACE|KAFKA)_[A-Z_]+|PGPASSWORD/g)),
    section("exit statuses", statuses.map(([name, status]) => `${status} ${name}`).sort()),
  ];
  await expectSnapshot(sections.join("\n"), "commands.txt");
});

test("the routes, metrics and headers are those of the snapshot", async () => {
  const { url, scrape } = await startKnownJob();
  const routes = [];
  for (const path of ["/healthz", "/metrics", "/readyz"]) {
    const { status, headers } = await fetch(new URL(path, url), { method: "HEAD" });
    routes.push(`${path} ${status} ${headers.get("content-type")}`);
  }

  const families = Object.values(metrics).flat();
  const sections = [
    section("routes", routes),
    section("metrics", sorted(families.map(({ name, type }) => `${name} ${type}`))),
    section("labels", sorted((await scrape()).match(/(?<=[{,])\w+(?==")/g))),
    section("headers and metadata", namesInSource(/(?<=")(?:millrace-(?!forwarded)[a-z]+|idempotency-key)(?=")/g)),
  ];
  await expectSnapshot(sections.join("\n"), "wire.txt");
});

// `npm run lint` holds the protos against their baseline. The other way round, an addition shows as a break.
test("the baseline of the protos has all that they have", () => {
  const flags = "breaking test/api/snapshot/protos.binpb --against . --config buf.yaml";
  expect(run("buf", flags, PROJECT_ROOT), ADVICE).toEqual([0, ""]);
});

function run(tool, flags, cwd) {
  const path = join(PROJECT_ROOT, "node_modules/.bin", tool);
  const { status, stdout, stderr } = spawnSync(path, flags.split(" "), { cwd, encoding: "utf8" });
  return [status, stdout + stderr];
}

function commandSections(command, parents) {
  const words = [...parents, command.name()];
  const operands = command.registeredArguments.map((operand) => {
    const name = operand.name() + (operand.variadic ? "..." : "");
    return operand.required ? `<${name}>` : `[${name}]`;
  });
  const flags = command.options.map(({ flags, argChoices, mandatory }) =>
    [flags, argChoices?.join("|"), mandatory && "(required)"].filter(Boolean).join(" "),
  );
  const children = command.commands.toSorted((one, other) => (one.name() < other.name() ? -1 : 1));
  return [
    section([...words, ...operands].join(" "), sorted(flags)),
    ...children.flatMap((child) => commandSections(child, words)),
  ];
}

function namesInSource(pattern) {
  const files = globSync("src/**/*.ts", { cwd: PROJECT_ROOT, ignore: "src/generated" });
  return sorted(files.flatMap((file) => readFileSync(join(PROJECT_ROOT, file), "utf8").match(pattern) ?? []));
}
