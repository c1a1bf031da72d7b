import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { Graph } from "../../engine/graph.js";
import type { Layout } from "../../engine/layout.js";
import type { NodeShards, Sharding } from "../../engine/sharding.js";
import { MillraceError } from "../../model/errors.js";
import { DEFAULT_GUARANTEE, GUARANTEES, type Guarantee } from "../../model/guarantee.js";
import { serviceOf } from "../../model/remote.js";
import type { Settings } from "../../model/settings.js";
import type { Stage, Topology } from "../../model/topology.js";
import { checkedJson, parseCheckedJson } from "../../state/checked-json.js";
import { replaceFile } from "../../state/level/durable-files.js";
import { SLOT_COUNT } from "../../state/slots.js";
import { settingsOf, versionsOf } from "../describe-graph.js";
import { MANIFEST_FILE } from "./folder-layout.js";

/** The version of everything in a state folder: this file, the layout, and the rows of the stores. */
const FORMAT_VERSION = 1;

/** What a state folder belongs to. It is plain JSON, so that people and every later version can read it. */
export interface Manifest {
  readonly formatVersion: number;
  readonly jobId: string;
  readonly pipeline: string;
  /** Absent for exactly-once. */
  readonly guarantee?: Guarantee;
  /** False until just before the first commit. Until then the folder holds nothing worth keeping. */
  readonly begun: boolean;
  /** Those whose stores are in this folder. */
  readonly shards: readonly string[];
  /** Of the whole job. */
  readonly sharding: Sharding;
  /** The last `--workers` that a run was given. Moves may have changed the shards since. */
  readonly workers?: number | undefined;
  readonly stages: readonly StoredStage[];
}

export interface StoredStage {
  readonly name: string;
  readonly kind: Stage["kind"];
  readonly settings: Settings;
  /** Sorted. */
  readonly inputs: readonly StoredInput[];
  /** The shards that run it. Those of other nodes have their stores in other folders. */
  readonly place: readonly string[];
  /** Only a computation has these three. */
  readonly version?: number;
  readonly keyVersion?: string;
  readonly handlers?: "local" | "remote";
  /** An upgrade added it, and no run has committed since. It has no state, so it may still change or go. */
  readonly untried?: true;
}

/** A stage that feeds another: with records, or with the changes to a broadcast table. */
export interface StoredInput {
  readonly from: string;
  readonly table?: string;
}

export function describeJob(jobId: string, topology: Topology, shards: readonly string[], layout: Layout): Manifest {
  const graph = new Graph(topology);
  const stages = topology.stages.map((stage): StoredStage => {
    const { name, kind } = stage;
    const inputs = graph
      .inputsOf(stage)
      .flatMap(({ table, feeders }) => feeders.map((feeder) => ({ from: feeder.name, table })))
      .sort((a, b) => (JSON.stringify(a) < JSON.stringify(b) ? -1 : 1));
    const common = { name, kind, settings: settingsOf(stage), inputs, place: layout.get(name)! };
    if (stage.kind !== "computation") return common;
    return { ...common, ...versionsOf(stage, graph), handlers: serviceOf(stage.computation) ? "remote" : "local" };
  });
  const { sharding } = layout;
  const { name: pipeline, guarantee = DEFAULT_GUARANTEE } = topology;
  const job = { jobId, pipeline, ...(guarantee !== DEFAULT_GUARANTEE && { guarantee }) };
  return { formatVersion: FORMAT_VERSION, ...job, begun: false, shards, sharding, stages };
}

/** True when `wanted` can resume on `stored` as it is: they differ at most in the order of stages and shards. */
export function isSameJob(stored: Manifest, wanted: Manifest): boolean {
  const [before, now] = [stored, wanted].map(({ pipeline, guarantee, shards, stages }) => ({
    pipeline,
    guarantee,
    shards: shards.toSorted(),
    stages: new Map(stages.map(({ untried: _, ...stage }) => [stage.name, JSON.parse(JSON.stringify(stage))])),
  }));
  return isDeepStrictEqual(before, now);
}

export function writeManifest(folder: string, manifest: Manifest): Promise<void> {
  return replaceFile(join(folder, MANIFEST_FILE), checkedJson(manifest));
}

/** Undefined when the file is not a manifest, or fails its checksum. One from a newer version is refused. */
export async function readManifest(folder: string): Promise<Manifest | undefined> {
  const found: Partial<Manifest> | undefined = parseCheckedJson(await readFile(join(folder, MANIFEST_FILE), "utf8"));
  if (typeof found?.formatVersion === "number" && found.formatVersion > FORMAT_VERSION) {
    const versions = `its format is version ${found.formatVersion}, and this one reads ${FORMAT_VERSION}`;
    const wayOut = "Upgrade Millrace, or start over with a new state folder";
    throw new MillraceError(
      "UPGRADE_MILLRACE",
      `a newer Millrace wrote the state in ${folder}: ${versions}. ${wayOut}`,
    );
  }
  return isManifest(found) ? found : undefined;
}

function isManifest(found: Partial<Manifest> | undefined): found is Manifest {
  return (
    found?.formatVersion === FORMAT_VERSION &&
    typeof found.jobId === "string" &&
    typeof found.pipeline === "string" &&
    GUARANTEES.includes(found.guarantee ?? DEFAULT_GUARANTEE) &&
    typeof found.begun === "boolean" &&
    Array.isArray(found.shards) &&
    found.shards.every(isShardName) &&
    isSharding(found.sharding) &&
    (found.workers === undefined || (Number.isInteger(found.workers) && found.workers >= 1)) &&
    Array.isArray(found.stages) &&
    found.stages.every(isStoredStage)
  );
}

export function isSharding(found: Partial<Sharding> | null | undefined): found is Sharding {
  return Number.isInteger(found?.version) && Array.isArray(found?.nodes) && found.nodes.every(coversEverySlot);
}

function coversEverySlot(node: Partial<NodeShards> | null): boolean {
  if (typeof node?.name !== "string" || !Number.isInteger(node.firstCount) || !Array.isArray(node.shards)) return false;
  let slot = 0;
  for (const shard of node.shards) {
    if (!isShardName(shard?.name) || shard.firstSlot !== slot || !(shard.endSlot > slot)) return false;
    slot = shard.endSlot;
  }
  return slot === SLOT_COUNT;
}

/** A shard's name is its folder's, so it must not lead anywhere else. */
function isShardName(name: unknown): boolean {
  return typeof name === "string" && /^(?!\.\.?$)[^/\\\0]+$/.test(name);
}

function isStoredStage(stage: Partial<StoredStage> | null): boolean {
  const settings = stage?.settings;
  return (
    typeof stage?.name === "string" &&
    typeof stage.kind === "string" &&
    typeof settings === "object" &&
    !!settings &&
    Array.isArray(stage.inputs) &&
    stage.inputs.every((input) => typeof input?.from === "string") &&
    Array.isArray(stage.place) &&
    stage.place.every(isShardName)
  );
}
