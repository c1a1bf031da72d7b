import type { Family } from "../pipeline-kind.js";

export const WINDOWS: Family = {};
