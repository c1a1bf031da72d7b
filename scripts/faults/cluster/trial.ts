import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "millrace/client";
import { Ledger } from "../ledger.js";
import { Mover } from "../mover.js";
import { seededRandom, type TrialPlan, type TrialResult } from "../trial.js";
import { type ClusterFault, FAULTS, type Scene } from "./faults.js";
import type { StampedReceipt } from "./pipeline.js";
import { ClusterRig } from "./rig.js";
import { Watermarks } from "./watermarks.js";

export const CLUSTER_FAULTS = Object.keys(FAULTS) as ClusterFault[];

const LONGEST_GAP_MS = 300;
const TICK_MS = 50;

/**
 * Strikes a cluster under live load, with each kind of fault before any comes again. Throws unless every acknowledged
 * record is counted once, no watermark goes back, and no worker ends unasked.
 */
export async function runClusterTrial({ faults, seed, folder }: Omit<TrialPlan, "layout">): Promise<TrialResult> {
  const rig = await ClusterRig.start(folder);
  const trial = new Trial(rig, seed);
  try {
    return await trial.run(faults);
  } catch (error) {
    const log = readFileSync(rig.logPath, "utf8").split("\n").slice(-30).join("\n");
    throw new Error(`cluster, seed ${seed}: ${(error as Error).message}\n${log}`, { cause: error });
  } finally {
    await Promise.all([trial.close(), rig.close()]);
  }
}

class Trial implements Scene {
  readonly rig: ClusterRig;
  readonly random: () => number;
  readonly #addresses: readonly string[];
  readonly #watermarks: Watermarks;
  readonly #ledger: Ledger<StampedReceipt>;
  #mover: Mover | undefined;
  #moves = 0;
  #lastRelease = 0;

  constructor(rig: ClusterRig, seed: number) {
    const { token } = rig;
    this.rig = rig;
    this.random = seededRandom(seed);
    this.#addresses = rig.workers.map(({ address }) => address);
    this.#watermarks = new Watermarks(this.#addresses, token);
    this.#ledger = new Ledger(connect(this.#addresses, { security: { token } }), {
      tickMs: TICK_MS,
      check: (receipt: StampedReceipt): void => {
        this.#watermarks.check(receipt);
        this.#lastRelease = receipt.release;
      },
    });
    rig.watchers.push(this.#ledger, this.#watermarks);
  }

  async run(faults: number): Promise<TrialResult> {
    const { rig, random } = this;
    const dealt: Record<string, number> = {};
    let deck: ClusterFault[] = [];
    for (let n = 0; n < faults; n++) {
      // Some faults come while the job still recovers from the last, and some while its shards move.
      if (random() < 0.6 || n % 3 === 0) await this.flowing();
      if (random() < 0.25) this.keepMoving();
      await sleep(random() * LONGEST_GAP_MS);
      if (deck.length === 0) deck = [...CLUSTER_FAULTS];
      const [fault] = deck.splice(Math.floor(random() * deck.length), 1) as [ClusterFault];
      rig.note(`FAULT ${n + 1}: ${fault}`);
      await FAULTS[fault](this);
      rig.note("mended");
      dealt[fault] = (dealt[fault] ?? 0) + 1;
      await this.#stopMoving();
    }
    await this.#checkEnd();
    return { records: this.#ledger.sent, moves: this.#moves, faults: dealt };
  }

  async flowing(): Promise<void> {
    await this.#settle(this.#ledger.sent + 1);
    this.rig.note("flowing");
  }

  keepMoving(): void {
    if (!this.#mover) this.rig.note("moves begin");
    this.#mover ??= new Mover(this.#addresses, this.rig.token, this.#moves);
  }

  async close(): Promise<void> {
    this.#ledger.close();
    await Promise.all([this.#mover?.stop(), this.#watermarks.close()]);
  }

  /** Moves must work again after the fault. */
  async #stopMoving(): Promise<void> {
    const mover = this.#mover;
    if (!mover) return;
    await this.rig.lookout.until("a move", () => mover.moves > this.#moves);
    let hasStopped = false;
    mover.stop().then(() => {
      hasStopped = true;
    });
    await this.rig.lookout.until("the last move to end", () => hasStopped);
    this.rig.note("moves end");
    [this.#moves, this.#mover] = [mover.moves, undefined];
  }

  async #checkEnd(): Promise<void> {
    const { rig } = this;
    await this.flowing();
    await this.#ledger.stopSending();
    await this.#settle(this.#ledger.sent);
    await this.#ledger.checkState();
    if (this.#lastRelease !== rig.release) throw new Error(`release ${this.#lastRelease} still runs`);
    if (this.#watermarks.advances === 0) throw new Error("no watermark was seen to advance");
    rig.check();
  }

  #settle(count: number): Promise<unknown> {
    return this.rig.lookout.until(`the receipts of ${count} charges`, () => this.#ledger.settled >= count);
  }
}
