import { readFileSync } from "node:fs";
import { dirname, join, relative, resolve, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { globSync } from "tinyglobby";
import { defineConfig, type Plugin } from "vitest/config";
import { BaseSequencer, type ProjectConfig, type TestSpecification } from "vitest/node";
import base from "./vitest.config.js";

const ROOT = dirname(fileURLToPath(import.meta.url));
const [SOURCE, BUILT] = [join(ROOT, "src", sep), join(ROOT, "build", sep)];

export const builtForSource: Plugin = {
  name: "built-for-source",
  enforce: "pre",
  resolveId(id, importer) {
    if (importer === undefined || !/^[./]/.test(id)) return undefined;
    const path = resolve(dirname(importer), id);
    // The page is built only as a bundle.
    const isCompiled = path.startsWith(SOURCE) && !path.startsWith(join(SOURCE, "console", "page", sep));
    return isCompiled ? join(BUILT, relative(SOURCE, path)).replace(/\.ts$/, ".js") : undefined;
  },
};

/** The first keep the cores busy while `.ci/run` installs things. The second start processes, and take long too. */
const LONG = [/^test.simulation\b/, /^test.(faults|cluster|backup|upgrades|bench|docs|cli)\b/];

/**
 * Starts the long files first, so that no core idles at the end. Left to itself, Vitest goes by their size. It keeps
 * a process only if the next file can use it, so those that share come in one row.
 */
class LongFilesFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const rank = ({ moduleId, project }: TestSpecification): number =>
      project.config.isolate ? -1 : [...LONG, /./].findIndex((folders) => folders.test(relative(ROOT, moduleId)));
    return (await super.sort(files)).sort((one, other) => rank(one) - rank(other));
  }
}

const { include, exclude = [], maxWorkers, ...common } = base.test!;
const filesThatHave = (pattern: RegExp, ignore: string[]): string[] =>
  globSync(include!, { cwd: ROOT, ignore }).filter((file) => pattern.test(readFileSync(join(ROOT, file), "utf8")));
/** Only a module that Vitest loads can have its imports replaced. */
const mocking = filesThatHave(/\bvi\.(mock|doMock|resetModules)\(/, exclude);
/** These change or measure their whole process. */
const solitary = filesThatHave(/\bvi\.(useFakeTimers|stub)|\/proc\/self|memoryUsage/, [...exclude, ...mocking]);

const onBuild = (test: ProjectConfig) => ({
  ...base,
  plugins: [builtForSource],
  test: { ...common, include, exclude, server: { deps: { external: [/\/build\/.*\.js$/] } }, ...test },
});

/**
 * The tests of vitest.config.ts, just after a build. Node loads and runs build/ faster than Vitest does src/, and most
 * files share a process, in which the engine is already loaded and compiled. So a test must end all that it starts.
 */
export default defineConfig({
  test: {
    maxWorkers,
    sequence: { sequencer: LongFilesFirst },
    projects: [
      { ...base, test: { ...common, name: "source", include: mocking } },
      onBuild({ name: "solitary", include: solitary }),
      onBuild({ name: "shared", exclude: [...exclude, ...mocking, ...solitary], isolate: false }),
    ],
  },
});
