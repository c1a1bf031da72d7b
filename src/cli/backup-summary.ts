import type { CutFolder } from "../backup/cut.js";
import type { BackupContents } from "../backup/read-backup.js";
import type { Restoration } from "../model/restoration.js";
import { counted } from "../model/wording.js";

const OUTPUT_NOTES: Readonly<Record<Restoration["outputs"], string>> = {
  keep: "must be as it was then, or the run refuses it and says how to go on",
  rewind: "is cut back to the backup when the job next runs",
  new: "starts in a new file, with the results that had not been written by then",
};

/** For sinks that name a connector, which can take nothing back. */
const DESTINATION_NOTES: Readonly<Record<Restoration["outputs"], string>> = {
  keep: "is refused if its destination has more than it had then; a sink that is at least once sends that again",
  rewind: "cannot be cut back: it is refused if it has written since; a sink that is at least once sends that again",
  new: "may go on in an empty destination, with the results that had not been written by then",
};

export function describeBackup({ id, takenMs, folders }: BackupContents): string {
  const count = folders.flatMap(({ shards }) => shards).length;
  const job = `${JSON.stringify(folders[0]!.manifest.pipeline)}, ${counted(count, "shard")}`;
  return `backup ${id} (${job}, as of ${new Date(takenMs).toISOString()})`;
}

/** What the world outside a restored folder has to catch up with, one stage to a line. */
export function notesOnRestore(folder: CutFolder, takenMs: number, outputs: Restoration["outputs"]): string[] {
  const own = new Set(folder.shards.flatMap(({ head }) => head.stages.map(({ name }) => name)));
  return folder.manifest.stages.flatMap(({ name, kind, settings }) => {
    const isServed = Object.values(settings).includes("grpc");
    const stage = `The ${kind} ${JSON.stringify(name)}`;
    if (!own.has(name)) return [];
    if (kind === "source" && isServed) {
      const since = new Date(takenMs).toISOString();
      return `${stage} may lack records that it acknowledged from ${since} on. Its producers must send them again.`;
    }
    if (kind !== "sink") return [];
    const notes = "connector" in settings ? DESTINATION_NOTES : OUTPUT_NOTES;
    return `${stage} ${isServed ? "tells a subscriber that has read past the backup where to go on" : notes[outputs]}.`;
  });
}
