import type { Family } from "../pipeline-kind.js";

export const JOINS: Family = {};
