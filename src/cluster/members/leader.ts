import { liveWorker, type Registry, type View } from "./registry.js";
import { planWishes } from "./wishes.js";

/** All that a leader does, at each of its heartbeats. It remembers nothing. Returns true if it changed anything. */
export async function lead(registry: Registry, leader: string, view: View): Promise<boolean> {
  const outcome = outcomeOf(view);
  if (outcome) {
    await registry.end(leader, outcome);
    return true;
  }
  const changed = planWishes(view).filter(({ wanted, standby }, index) => {
    const shard = view.shards[index]!;
    return wanted !== shard.wanted || standby !== shard.standby;
  });
  if (changed.length > 0) await registry.place(leader, changed);
  return changed.length > 0;
}

/**
 * The job is over when each shard was at rest at what is still its last commit. Work reaches a shard only in another's
 * output, and that one is not at rest until the work is acknowledged, which takes a commit.
 */
function outcomeOf(view: View): unknown[] | undefined {
  const statuses = view.shards.map(({ id, owner, sequence }) => {
    const copy = liveWorker(view, owner)?.copies.get(id);
    return copy?.sequence === sequence ? copy.resting : undefined;
  });
  return statuses.length > 0 && statuses.every((status) => status !== undefined) ? statuses : undefined;
}
