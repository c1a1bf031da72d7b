import { defineConfig } from "vitest/config";
import { builtForSource } from "./vitest.built.config.js";
import base from "./vitest.config.js";

/**
 * The tests that start a server of another system. A hook may have to install it first. Just after a build,
 * `--mode built` runs them on build/, which loads faster.
 */
export default defineConfig(({ mode }) => ({
  resolve: base.resolve,
  plugins: mode === "built" ? [builtForSource] : [],
  test: {
    ...base.test,
    include: ["test/servers/**/*.test.ts"],
    exclude: [],
    hookTimeout: 300_000,
    env: { AWS_EC2_METADATA_DISABLED: "true" },
    server: { deps: { external: [/\/build\/.*\.js$/] } },
  },
}));
