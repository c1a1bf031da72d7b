import { Graph } from "../../engine/graph.js";
import { DEFAULT_GUARANTEE } from "../../model/guarantee.js";
import type { Stage, Topology } from "../../model/topology.js";
import type { Manifest, StoredInput, StoredStage } from "../folder/manifest.js";
import { objectionsToChange } from "./compatibility.js";
import type { DroppedStage, KeptStage } from "./fates.js";
import { objectionsToNewNodes, requireSameShards } from "./placement.js";
import { type Objection, otherJob, UpgradeRefusal } from "./refusal.js";
import { retirementOf } from "./retirements.js";

/** What it takes to get from stored state to a pipeline, as far as their manifests tell. */
export interface UpgradePlan {
  /** A subject for messages, like "the state in ./state". */
  readonly where: string;
  /** The stages that may have state. */
  readonly before: readonly StoredStage[];
  readonly storedShards: readonly string[];
  /** As it will be once the upgrade is done. */
  readonly manifest: Manifest;
  readonly kept: readonly KeptStage[];
  readonly added: readonly StoredStage[];
  readonly dropped: readonly DroppedStage[];
}

/** Throws unless `topology`, which `wanted` describes, reads the stored state with the meaning that it has. */
export function planUpgrade(where: string, stored: Manifest, wanted: Manifest, topology: Topology): UpgradePlan {
  if (stored.pipeline !== wanted.pipeline) {
    throw otherJob(
      `${where} belongs to the pipeline "${stored.pipeline}", not "${wanted.pipeline}"`,
      "Run that pipeline",
    );
  }
  if (stored.guarantee !== wanted.guarantee) {
    const [had, has] = [stored, wanted].map(({ guarantee = DEFAULT_GUARANTEE }) => guarantee);
    throw otherJob(`${where} was made under the guarantee ${had}, not ${has}`, `Run it with --guarantee ${had}`);
  }
  const before = stored.stages.filter(({ untried }) => !untried);
  const { heirs, dropped, objections } = succession(before, wanted, topology);
  requireSameShards(where, stored, wanted, heirs);
  const kept = keptStages(before, heirs, topology);
  objections.push(...kept.flatMap(objectionsToChange), ...objectionsToNewNodes(kept, stored, wanted, topology));
  if (objections.length > 0) throw new UpgradeRefusal(where, objections);

  const added = wanted.stages.filter((stage) => !kept.some(({ now }) => now === stage));
  const stages = wanted.stages.map((stage) => (added.includes(stage) ? { ...stage, untried: true as const } : stage));
  const manifest = { ...wanted, jobId: stored.jobId, begun: true, stages };
  return { where, before, storedShards: stored.shards, manifest, kept, added, dropped };
}

interface Succession {
  /** For each stored stage that is not dropped, the stage that gets its state. */
  readonly heirs: Map<StoredStage, StoredStage>;
  readonly dropped: DroppedStage[];
  readonly objections: Objection[];
}

function succession(stored: readonly StoredStage[], wanted: Manifest, topology: Topology): Succession {
  const { heirs, dropped, objections }: Succession = { heirs: new Map(), dropped: [], objections: [] };
  for (const before of stored) {
    const { name, kind } = before;
    const retirement = retirementOf(topology, name);
    if (retirement?.kind === "drop") {
      dropped.push({ before, discardsUndelivered: retirement.discardsUndelivered });
      continue;
    }
    const heir = wanted.stages.find((stage) => stage.name === (retirement?.to ?? name));
    const rival = [...heirs].find(([, other]) => other === heir)?.[0];
    if (heir === undefined) {
      objections.push({
        problem: `the ${kind} "${name}" is gone`,
        wayOut: `If it has a new name, add app.rename(${JSON.stringify(name)}, NEW_NAME); to delete its state, add app.drop(${JSON.stringify(name)})`,
      });
    } else if (rival) {
      objections.push({
        problem: `"${rival.name}" and "${name}" both have state, and both would become "${heir.name}"`,
        wayOut: "Rename to a name that is not in use",
      });
    } else heirs.set(before, heir);
  }
  return { heirs, dropped, objections };
}

function keptStages(stored: readonly StoredStage[], heirs: Succession["heirs"], topology: Topology): KeptStage[] {
  const nameNow = new Map(stored.map((stage) => [stage.name, heirs.get(stage)?.name]));
  const isSame = (old: StoredInput, { from, table }: StoredInput): boolean =>
    nameNow.get(old.from) === from && old.table === table;
  const inputs = Array.from(heirs, ([before, now]) => ({
    before,
    now,
    newInputs: now.inputs.filter((input) => !before.inputs.some((old) => isSame(old, input))),
    lostInputs: before.inputs.filter((old) => nameNow.has(old.from) && !now.inputs.some((input) => isSame(old, input))),
  }));
  const graph = new Graph(topology);
  const planOf = ({ name }: StoredStage): Stage => graph.stages.find((stage) => stage.name === name)!;
  const rewired = inputs
    .filter(({ newInputs, lostInputs }) => newInputs.length + lostInputs.length > 0)
    .flatMap(({ now }) => graph.downstreamFrom(planOf(now)));
  return inputs.map((stage) => {
    const plan = planOf(stage.now);
    const isRaised = plan.kind === "computation" && stage.now.version! > stage.before.version!;
    return { ...stage, migration: isRaised ? plan.computation : undefined, isRewired: rewired.includes(plan) };
  });
}
