import type { Store } from "../state/store.js";
import { type Move, rolesIn } from "./move.js";
import type { Handovers, MovedStage, MoveSite, ParentShard } from "./site.js";
import { Transfer } from "./transfer.js";

/**
 * Copies the parents while they run, halts them, hands over what is left, and commits the move. A failure before the
 * decision is undone, and then thrown. After any other, the job must be recovered as after a crash: see `MoveSite`.
 */
export async function runMove(move: Move, stages: readonly MovedStage[], site: MoveSite): Promise<void> {
  let handovers: Handovers;
  try {
    handovers = await prepare(move, stages, site);
  } catch (error) {
    await site.undo(move);
    throw error;
  }
  await site.decide(move, handovers);
  await finishMove(move, handovers, site);
}

/** Carries out a move that has been decided. It may be repeated. */
export async function finishMove(
  move: Move,
  handovers: Handovers,
  site: Pick<MoveSite, "start" | "adopt" | "finish">,
): Promise<void> {
  const { children, bystanders } = rolesIn(move);
  await allEnded([
    ...children.map((child) => site.start(child, move)),
    ...bystanders.map((bystander) => site.adopt(bystander, handovers.get(bystander)!, move)),
  ]);
  await site.finish(move);
}

async function prepare(move: Move, stages: readonly MovedStage[], site: MoveSite): Promise<Handovers> {
  const roles = rolesIn(move);
  const stores = new Map<string, Pick<Store, "commit">>();
  const parents = new Map<string, ParentShard>();
  let transfer: Transfer | undefined;
  try {
    for (const child of roles.children) stores.set(child, await site.create(child));
    for (const parent of roles.parents) parents.set(parent, await site.follow(parent));
    transfer = new Transfer(move, stages, parents, stores);
    await transfer.copy();
    await allEnded(Array.from(parents.values(), (parent) => parent.halt()));
    return await transfer.handOver();
  } finally {
    await transfer?.rest();
    await Promise.allSettled(Array.from(parents.values(), (parent) => parent.close()));
  }
}

/** Like `Promise.all`, but nothing is still under way when it rejects. */
async function allEnded(steps: readonly Promise<unknown>[]): Promise<void> {
  for (const step of await Promise.allSettled(steps)) if (step.status === "rejected") throw step.reason;
}
