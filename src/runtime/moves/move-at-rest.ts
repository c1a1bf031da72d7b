import type { Move } from "../../reshard/move.js";
import { stateFailure } from "../../state/level/failures.js";
import type { HeldFolder } from "../folder/state-folder.js";
import { HostedStores } from "../host/hosted-stores.js";
import type { RunOptions } from "../run-options.js";
import type { Undertaking } from "../undertaking.js";
import { crewOfOne } from "./crew.js";
import { LocalMoves } from "./local-moves.js";
import { moveInFolder } from "./move-in-folder.js";
import { describeScaling, movesAtStart, scalableNodes } from "./plan-move.js";

/** Makes a move in the folder of a job that is not running. After a failure it is as it was, or recovers to that. */
export async function moveAtRest(move: Move, folder: HeldFolder, signal?: AbortSignal): Promise<void> {
  const stores = new HostedStores(folder.path);
  const crew = crewOfOne({
    moves: async () => new LocalMoves(stores),
    async reassign({ handovers }): Promise<void> {
      for (const [shard, handover] of handovers) await stores.adopt(shard, handover);
      await stores.closeAllBut([]);
    },
  });
  const undone = await moveInFolder(move, folder, crew, signal).finally(() => stores.closeAllBut([]));
  if (undone) throw signal?.aborted ? signal.reason : stateFailure(folder.path, undone.cause);
}

/** Gives a stopped job the shards that its next run's flags ask for, and has the folder remember `--workers`. */
export async function reshardAtStart(
  undertaking: Undertaking,
  folder: HeldFolder,
  { signal, onWarning }: Pick<RunOptions, "signal" | "onWarning">,
): Promise<void> {
  const { workers, bounds } = undertaking;
  for (const move of movesAtStart(undertaking, folder.manifest)) {
    onWarning?.(`resharding ${describeScaling(move)}`);
    await moveAtRest(move, folder, signal);
  }
  if (workers === undefined) return;
  if (workers !== folder.manifest.workers) await folder.rewrite({ ...folder.manifest, workers });
  else if (!bounds && scalableNodes(folder.manifest).some(({ shards }) => shards.length !== workers)) {
    const reason = `the job has been resharded since it was given --workers ${workers}, and keeps its shards`;
    onWarning?.(`${reason}; "millrace scale ${workers}" takes it back`);
  }
}
