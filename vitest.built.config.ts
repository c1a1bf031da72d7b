import { readFileSync } from "node:fs";
import { dirname, join, relative, resolve, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { globSync } from "tinyglobby";
import { defineConfig, type Plugin } from "vitest/config";
import { BaseSequencer, type TestSpecification } from "vitest/node";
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

/** Starts the long files first, so that no core idles at the end. Left to itself, Vitest goes by their size. */
class LongFilesFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const rank = ({ moduleId }: TestSpecification): number =>
      /^test.(faults|cluster|simulation|backup)\b/.test(relative(ROOT, moduleId)) ? 0 : 1;
    return (await super.sort(files)).sort((one, other) => rank(one) - rank(other));
  }
}

const { include, exclude = [] } = base.test!;
/** Only a module that Vitest loads can have its imports replaced. */
const mocking = globSync(include!, { cwd: ROOT, ignore: exclude }).filter((file) =>
  /\bvi\.(mock|doMock|resetModules)\(/.test(readFileSync(join(ROOT, file), "utf8")),
);

/** The tests of vitest.config.ts, just after a build. Node loads and runs build/ faster than Vitest does src/. */
export default defineConfig({
  test: {
    maxWorkers: base.test!.maxWorkers,
    sequence: { sequencer: LongFilesFirst },
    projects: [
      { ...base, test: { ...base.test, name: "source", include: mocking } },
      {
        ...base,
        plugins: [builtForSource],
        test: {
          ...base.test,
          name: "built",
          exclude: [...exclude, ...mocking],
          server: { deps: { external: [/\/build\/.*\.js$/] } },
        },
      },
    ],
  },
});
