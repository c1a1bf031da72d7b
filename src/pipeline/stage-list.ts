import { MillraceError } from "../model/errors.js";
import { checkOptionNames, misuse } from "../model/options.js";
import type { Stage } from "../model/topology.js";

/** The stages of one pipeline, in the order in which they were added. */
export class StageList {
  private readonly byName = new Map<string, Stage>();

  add(stage: Stage, node: string | undefined): void {
    checkName(stage.name, `a ${stage.kind}`);
    if (node !== undefined) checkName(node, `the node of "${stage.name}"`);
    if (this.byName.has(stage.name)) {
      const advice = "a name is a stage's identity on disk, so give each source, stage and sink its own";
      throw new MillraceError("FIX_USAGE", `the name "${stage.name}" is used twice; ${advice}`);
    }
    this.byName.set(stage.name, node === undefined ? stage : { ...stage, node });
  }

  toArray(): Stage[] {
    return [...this.byName.values()];
  }
}

export function checkName(name: unknown, owner: string): void {
  if (typeof name === "string" && name.trim() !== "") return;
  const problem = typeof name === "string" ? "an empty name" : "no name";
  throw new MillraceError("FIX_USAGE", `${owner} has ${problem}; give it one first, like "per-minute"`);
}

export function stageMisuse(name: string, problem: string): MillraceError {
  return misuse(`stage "${name}"`, problem);
}

/** `own` are the stage's options beside `node`, which any stage takes. */
export function checkStageOptions(name: string, options: object | undefined, own: readonly string[]): void {
  checkOptionNames(`stage "${name}"`, options, [...own, "node"]);
}
