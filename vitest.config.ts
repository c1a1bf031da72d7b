import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";

const source = (path: string): string => fileURLToPath(new URL(`src/${path}`, import.meta.url));

/** These replace modules, or depend on what else their process has done. */
const ISOLATED = [
  "test/state/level/*.test.ts",
  "test/rpc/server.test.ts",
  "test/simulation/joins.test.ts",
  "test/upgrades/folder.test.ts",
];

export default defineConfig({
  resolve: {
    alias: [
      { find: /^millrace$/, replacement: source("index.ts") },
      { find: /^millrace\/(\w+)$/, replacement: source("$1/index.ts") },
    ],
  },
  test: {
    maxWorkers: 2,
    testTimeout: 60_000,
    hookTimeout: 60_000,
    restoreMocks: true,
    projects: [
      // Sharing a process saves loading and compiling the engine for each file.
      { extends: true, test: { name: "shared", include: ["test/**/*.test.ts"], exclude: ISOLATED, isolate: false } },
      { extends: true, test: { name: "isolated", include: ISOLATED } },
    ],
  },
});
