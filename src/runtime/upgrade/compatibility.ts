import type { StoredStage } from "../folder/manifest.js";
import type { KeptStage } from "./fates.js";
import type { Objection } from "./refusal.js";

/** Why a stage cannot go on with the state that is stored for it. Empty if it can. */
export function objectionsToChange(stage: KeptStage): Objection[] {
  const problems = changesOfMeaning(stage.before, stage.now);
  return problems.length > 0
    ? [{ problem: problems.join("; "), wayOut: startAfresh(stage) }]
    : versionObjections(stage);
}

function changesOfMeaning(before: StoredStage, now: StoredStage): string[] {
  const { name } = now;
  if (now.kind !== before.kind) return [`"${name}" was a ${before.kind} and is now a ${now.kind}`];
  if (now.handlers !== before.handlers) {
    return [`"${name}" has the state of a ${before.handlers} computation, and is now ${now.handlers}`];
  }
  const shown = ({ settings }: StoredStage, setting: string): string =>
    (Object.hasOwn(settings, setting) && JSON.stringify(settings[setting])) || "not set";
  const changes = Object.keys({ ...before.settings, ...now.settings })
    .filter((setting) => shown(before, setting) !== shown(now, setting))
    .map((setting) => `${setting} of "${name}" was ${shown(before, setting)} and is now ${shown(now, setting)}`);
  if (now.keyVersion !== before.keyVersion) {
    changes.push(`the key version of "${name}" was ${before.keyVersion} and is now ${now.keyVersion}`);
  }
  for (const table of new Set(before.inputs.map((input) => input.table))) {
    if (!now.inputs.some((input) => input.table === table))
      changes.push(`the broadcast table "${table}" of "${name}" is gone`);
  }
  return changes;
}

function startAfresh({ before }: KeptStage): string {
  const drop = `app.drop(${JSON.stringify(before.name)})`;
  if (before.kind === "source") return `Give the source a new name and add ${drop}; it then reads from the start`;
  if (before.kind === "sink") return `Give the sink a new name and destination, and add ${drop}`;
  const beside = "keep the old one beside it until you have its last results";
  return `Give the changed stage a new name, so that it starts empty; ${beside}, and then delete its state with ${drop}`;
}

function versionObjections({ before, now, migration }: KeptStage): Objection[] {
  const problem = `the state of "${now.name}" has version ${before.version} and its code version ${now.version}`;
  if (now.version! < before.version!) {
    return [
      { problem, wayOut: `To go back, use version ${before.version! + 1} with a migrate that undoes the change` },
    ];
  }
  if (migration && typeof migration.migrate !== "function") {
    return [{ problem, wayOut: "Add migrate(ctx, old) to the computation" }];
  }
  if (migration?.combiner && typeof migration.migratePartial !== "function") {
    return [{ problem, wayOut: "Add migratePartial(partial), since partial results of its combiner may be under way" }];
  }
  return [];
}
