import { readFile } from "node:fs/promises";
import { join } from "node:path";
import type { Layout } from "../engine/layout.js";
import { MillraceError } from "../model/errors.js";
import type { Settings } from "../model/settings.js";
import type { Stage, Topology } from "../model/topology.js";
import { replaceFile } from "../state/level/durable-files.js";
import { settingsOf } from "./describe-graph.js";

export const MANIFEST_FILE = "millrace.json";

/** The version of everything in a state folder: this file, the layout, and the rows of the stores. */
const FORMAT_VERSION = 1;

/** What a state folder belongs to. It is plain JSON, so that people and every later version can read it. */
export interface Manifest {
  readonly formatVersion: number;
  readonly jobId: string;
  readonly pipeline: string;
  /** False until just before the first commit. Until then the folder holds nothing worth keeping. */
  readonly begun: boolean;
  readonly shards: readonly string[];
  readonly stages: readonly StoredStage[];
}

interface StoredStage {
  readonly name: string;
  readonly kind: Stage["kind"];
  readonly settings: Settings;
  /** The shards that run it. Those of other nodes have their stores in other folders. */
  readonly place?: string;
}

export function describeJob(jobId: string, topology: Topology, shards: readonly string[], layout?: Layout): Manifest {
  const stages = topology.stages.map((stage) => {
    const { name, kind } = stage;
    return { name, kind, settings: settingsOf(stage), place: layout?.get(name)?.join(", ") };
  });
  return { formatVersion: FORMAT_VERSION, jobId, pipeline: topology.name, begun: false, shards, stages };
}

export function writeManifest(folder: string, manifest: Manifest): Promise<void> {
  return replaceFile(join(folder, MANIFEST_FILE), `${JSON.stringify(manifest, undefined, 2)}\n`);
}

/** Undefined when the file is not a manifest. One from a newer version is refused, whatever else it holds. */
export async function readManifest(folder: string): Promise<Manifest | undefined> {
  const text = await readFile(join(folder, MANIFEST_FILE), "utf8");
  let found: Partial<Manifest> | null;
  try {
    found = JSON.parse(text);
  } catch {
    return undefined;
  }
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

function isManifest(found: Partial<Manifest> | null): found is Manifest {
  return (
    found?.formatVersion === FORMAT_VERSION &&
    typeof found.jobId === "string" &&
    typeof found.pipeline === "string" &&
    typeof found.begun === "boolean" &&
    Array.isArray(found.shards) &&
    found.shards.every(isShardName) &&
    Array.isArray(found.stages) &&
    found.stages.every(isStoredStage)
  );
}

/** A shard's name is its folder's, so it must not lead anywhere else. */
export function isShardName(name: unknown): boolean {
  return typeof name === "string" && /^(?!\.\.?$)[^/\\\0]+$/.test(name);
}

function isStoredStage(stage: Partial<StoredStage> | null): boolean {
  const settings = stage?.settings;
  return (
    typeof stage?.name === "string" && typeof stage.kind === "string" && typeof settings === "object" && !!settings
  );
}

/** Refuses a job that would read another meaning into the stored state. Adding a sink is the one change allowed. */
export function requireSameJob(folder: string, stored: Manifest, wanted: Manifest): void {
  const refuse = (problem: string, wayBack: string): never => {
    const message = `the state in ${folder} ${problem}. ${wayBack}, or start over with a new state folder`;
    throw new MillraceError("USE_OTHER_STATE", message);
  };
  if (stored.pipeline !== wanted.pipeline) {
    refuse(`belongs to the pipeline "${stored.pipeline}", not "${wanted.pipeline}"`, "Run that pipeline");
  }
  const changes = stageChanges(stored.stages, wanted.stages);
  if (changes.length > 0) refuse(`was made with other settings: ${changes.join("; ")}`, "Run the job as it was");
  const [had, has] = [stored, wanted].map(({ shards }) => shards.toSorted().join(", "));
  if (had !== has) {
    refuse(
      `is laid out as the shards ${had}, but this run needs ${has}`,
      "Use the same --workers and --isolate as before",
    );
  }
  for (const { name, place } of wanted.stages) {
    const before = stored.stages.find((stage) => stage.name === name)?.place ?? place;
    if (before !== place)
      refuse(`has "${name}" on ${before}, but this run on ${place}`, "Give it the node that it had");
  }
}

function stageChanges(stored: readonly StoredStage[], wanted: readonly StoredStage[]): string[] {
  const changes: string[] = [];
  for (const before of stored) {
    const now = wanted.find(({ name }) => name === before.name);
    if (now === undefined) changes.push(`the ${before.kind} "${before.name}" is gone`);
    else if (now.kind !== before.kind) changes.push(`"${now.name}" was a ${before.kind} and is now a ${now.kind}`);
    else changes.push(...settingChanges(before, now));
  }
  for (const { name, kind } of wanted) {
    if (kind !== "sink" && !stored.some((before) => before.name === name)) changes.push(`the ${kind} "${name}" is new`);
  }
  return changes;
}

function settingChanges(before: StoredStage, now: StoredStage): string[] {
  const shown = ({ settings }: StoredStage, setting: string): string =>
    (Object.hasOwn(settings, setting) && JSON.stringify(settings[setting])) || "not set";
  return Object.keys({ ...before.settings, ...now.settings })
    .filter((setting) => shown(before, setting) !== shown(now, setting))
    .map((setting) => `${setting} of "${now.name}" was ${shown(before, setting)} and is now ${shown(now, setting)}`);
}
