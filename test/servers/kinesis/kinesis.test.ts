import { describe } from "vitest";
import "./emulator.js";

// In one file, so that the SDK is loaded and the emulator started once.
describe("sink", async () => void (await import("./sink-tests.js")));
describe("source", async () => void (await import("./source-tests.js")));
