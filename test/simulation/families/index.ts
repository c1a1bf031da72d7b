import type { Family } from "../pipeline-kind.js";
import { CALLS } from "./calls.js";
import { CORE } from "./core.js";
import { GUARANTEES } from "./guarantees.js";
import { JOINS } from "./joins.js";
import { MOVES } from "./moves.js";
import { SOURCES } from "./sources.js";
import { TOPOLOGIES } from "./topologies.js";
import { WINDOWS } from "./windows.js";

export const FAMILIES = {
  core: CORE,
  joins: JOINS,
  windows: WINDOWS,
  calls: CALLS,
  sources: SOURCES,
  moves: MOVES,
  guarantees: GUARANTEES,
  topologies: TOPOLOGIES,
} satisfies Record<string, Family>;

export type FamilyName = keyof typeof FAMILIES;
