import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";

const nearby = (path: string): string => fileURLToPath(new URL(path, import.meta.url));
const manifest = JSON.parse(readFileSync(nearby("package.json"), "utf8"));

/** Each of the package's public names leads to its source. */
const alias = Object.entries<{ default?: string }>(manifest.exports).flatMap(([subpath, { default: built }]) =>
  built === undefined
    ? []
    : {
        find: new RegExp(`^millrace${subpath.slice(1)}$`),
        replacement: nearby(built.replace(/dist(.*)js$/, "src$1ts")),
      },
);

// Node parses these certificates whenever it starts, which can take longer than a small job. No test needs them.
delete process.env.NODE_EXTRA_CA_CERTS;

export default defineConfig({
  resolve: { alias },
  test: {
    include: ["test/**/*.test.ts"],
    exclude: ["test/servers/**"],
    maxWorkers: 2,
    testTimeout: 60_000,
    hookTimeout: 60_000,
    // The usual second is too little on a busy machine.
    expect: { poll: { timeout: 30_000 } },
  },
});
