import { defineConfig } from "vitest/config";
import base from "./vitest.config.js";

/** The tests that start a server of another system. A hook may have to install it first. */
export default defineConfig({
  resolve: base.resolve,
  test: {
    ...base.test,
    include: ["test/servers/**/*.test.ts"],
    exclude: [],
    hookTimeout: 300_000,
    env: { AWS_EC2_METADATA_DISABLED: "true" },
  },
});
