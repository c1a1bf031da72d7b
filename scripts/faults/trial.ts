import { createHash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "millrace/client";
import { Ledger } from "./ledger.js";
import { Mover } from "./mover.js";
import { signal, waitUntil } from "./processes.js";
import { type LayoutName, Rig } from "./rig.js";

/**
 * `kill`: SIGKILL. `pause`: SIGSTOP, and soon SIGCONT. `freeze`: SIGSTOP for good, until the supervisor kills it, or
 * else we do. `kill all`: SIGKILL of the supervisor, or of every node.
 */
const DECK = ["kill", "kill", "kill", "kill", "pause", "pause", "freeze", "kill all"] as const;
export type Fault = (typeof DECK)[number];

const LONGEST_PAUSE_MS = 800;
const LONGEST_GAP_MS = 400;
/** From 1 to 4 to 2 shards. */
const LEAST_MOVES = 2;

export interface TrialPlan {
  readonly layout: LayoutName;
  readonly faults: number;
  /** Decides the faults, their victims and the gaps between them. The processes' own timing is left to chance. */
  readonly seed: number;
  readonly folder: string;
}

export interface TrialResult {
  readonly records: number;
  readonly moves: number;
  readonly faults: Readonly<Partial<Record<string, number>>>;
}

/** Strikes a job under live load again and again. Throws unless every acknowledged record is counted once, in its key's order. */
export async function runTrial({ layout, faults, seed, folder }: TrialPlan): Promise<TrialResult> {
  const random = seededRandom(seed);
  const rig = await Rig.start(layout, folder);
  const ledger = new Ledger(connect(rig.address, { security: { token: rig.token } }));
  const mover = layout === "moves" ? new Mover([rig.address], rig.token) : undefined;
  const moved = async (count: number): Promise<void> => {
    if (mover) await waitUntil(`move ${count}`, () => !!rig.failure || mover.moves >= count);
  };
  const settle = async (count: number): Promise<void> => {
    await waitUntil(
      `the receipts of ${count} charges`,
      () => !!(rig.failure ?? ledger.failure) || ledger.settled >= count,
    );
    if (rig.failure ?? ledger.failure) throw rig.failure ?? ledger.failure;
  };
  const dealt: Partial<Record<Fault, number>> = {};
  let deck: Fault[] = [];
  try {
    for (let n = 0; n < faults; n++) {
      // Some faults come while the job still recovers, but never so many in a row as to pass for a crash loop.
      if (random() < 0.6 || n % 3 === 0) await settle(ledger.sent + 1);
      // Or else the faults would undo every move.
      if (mover && n % 2 === 1) await moved(mover.moves + 1);
      await sleep(random() * LONGEST_GAP_MS);
      if (deck.length === 0) deck = [...DECK];
      const [fault] = deck.splice(Math.floor(random() * deck.length), 1) as [Fault];
      await strike(rig, fault, random(), random() * LONGEST_PAUSE_MS);
      dealt[fault] = (dealt[fault] ?? 0) + 1;
    }
    await moved(LEAST_MOVES);
    await settle(ledger.sent + 1);
    await ledger.stopSending();
    await settle(ledger.sent);
    await ledger.checkState();
    return { records: ledger.sent, moves: mover?.moves ?? 0, faults: dealt };
  } catch (error) {
    const log = rig.log.split("\n").slice(-20).join("\n");
    throw new Error(`${layout}, seed ${seed}: ${(error as Error).message}\n${log}`, { cause: error });
  } finally {
    ledger.close();
    await Promise.all([mover?.stop(), rig.close()]);
  }
}

async function strike(rig: Rig, fault: Fault, choice: number, pauseMs: number): Promise<void> {
  if (fault === "kill all") {
    for (const pid of rig.commands) signal(pid, "SIGKILL");
    return;
  }
  let victim = 0;
  await waitUntil("a process to strike", () => {
    const { hosts } = rig;
    victim = hosts[Math.floor(choice * hosts.length)] ?? 0;
    return victim > 0 && signal(victim, fault === "kill" ? "SIGKILL" : "SIGSTOP");
  });
  if (fault === "kill") return;
  await sleep(pauseMs);
  if (fault === "pause") signal(victim, "SIGCONT");
  else if (!rig.supervised) signal(victim, "SIGKILL");
  else await waitUntil("the supervisor to kill a frozen worker", () => !rig.hosts.includes(victim), 100);
}

export function seededRandom(seed: number): () => number {
  let draws = 0;
  return () => createHash("sha256").update(`${seed} ${draws++}`).digest().readUInt32LE() / 2 ** 32;
}
