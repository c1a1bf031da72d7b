import { counted } from "../../model/wording.js";
import { countUnderWay, edgesInto, type StoppedShards, unwrittenBytes } from "../stopped/stage-contents.js";
import type { DroppedStage } from "./fates.js";
import type { Findings } from "./findings.js";
import type { UpgradePlan } from "./plan.js";
import type { Objection } from "./refusal.js";

const DRAIN = "Run the old pipeline again and stop it with Ctrl-C, which delivers what is under way";

/**
 * Finds the committed output that the plan would cut off from its reader. What is on its way to a dropped computation
 * goes with that stage's state. Anything else is an objection, unless the user has said to discard it.
 */
export function objectionsToLoss(plan: UpgradePlan, shards: StoppedShards, findings: Findings): Objection[] {
  const objections: Objection[] = [];
  const lose = (what: string, ends: readonly DroppedStage[]): void => {
    const willing = ends.find(({ discardsUndelivered }) => discardsUndelivered);
    if (willing) findings.of(willing.before.name).discarded.push(what);
    else objections.push({ problem: `${what} would be lost`, wayOut: `${DRAIN}; or ${otherWayOut(ends[0])}` });
  };
  for (const to of plan.before) {
    const dropped = plan.dropped.filter(({ before }) => before === to);
    const cutOff = plan.kept.find(({ before }) => before === to)?.lostInputs ?? to.inputs;
    for (const edge of edgesInto(to, plan.before, cutOff)) {
      const { from } = edge;
      const count = countUnderWay(shards, edge);
      if (count === 0) continue;
      const ends = [...dropped, ...plan.dropped.filter(({ before }) => before === from)];
      if (dropped.length > 0 && to.kind === "computation") findings.of(to.name).records += count;
      else lose(`${counted(count, "record")} on the way from "${from.name}" to "${to.name}"`, ends);
    }
    const sizeBytes = dropped.length > 0 && to.kind === "sink" ? unwrittenBytes(shards, to) : 0;
    if (sizeBytes > 0) lose(`${counted(sizeBytes, "byte")} of output that "${to.name}" may not have written`, dropped);
  }
  return objections;
}

function otherWayOut(dropped: DroppedStage | undefined): string {
  if (!dropped) return "keep the old input for one run, behind filter(() => false)";
  return `give it up with app.drop(${JSON.stringify(dropped.before.name)}, { undelivered: "discard" })`;
}
