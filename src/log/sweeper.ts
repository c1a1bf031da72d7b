import type { Clock } from "../engine/clock.js";
import type { CompactingStore } from "../state/store.js";
import type { LogCommitLoop } from "./commit-loop.js";
import type { Log } from "./log.js";
import { LogRefusal } from "./refusal.js";
import type { LogView } from "./rows.js";
import { type Block, blockKey, partKey, RECEIPTS, readBlock } from "./rows.js";
import { searchBlocks } from "./search.js";

const SWEEP_INTERVAL_MS = 1000;
const ERASED_ROWS_PER_COMMIT = 4096;
/** Dropped records are compacted away once they are an eighth of what is retained, within these bounds. */
const GARBAGE_BYTES = { least: 1 << 20, most: 64 << 20 };

/**
 * Carries out retention and deletion in three steps, each of which the log's head records, so that a crash repeats
 * at most one: blocks are dropped, which readers see; their rows are erased; and the disk space is reclaimed.
 */
export class Sweeper {
  readonly #store: CompactingStore;
  readonly #clock: Clock;
  readonly #loop: LogCommitLoop;
  #sweeping: Promise<void> = Promise.resolve();
  #cancelTimer: () => void = () => {};
  #isStopped = false;

  constructor(store: CompactingStore, clock: Clock, loop: LogCommitLoop) {
    this.#store = store;
    this.#clock = clock;
    this.#loop = loop;
    this.#schedule(0);
  }

  /** Precondition: the loop has stopped, so that a sweep ends at its next step. */
  async stop(): Promise<void> {
    this.#isStopped = true;
    this.#cancelTimer();
    await this.#sweeping;
  }

  #schedule(delayMs: number): void {
    if (this.#isStopped) return;
    this.#cancelTimer = this.#clock.after(delayMs, () => {
      this.#sweeping = this.#sweep().then(
        () => this.#schedule(SWEEP_INTERVAL_MS),
        (error: unknown) => {
          if (!(error instanceof LogRefusal)) this.#loop.fail(error);
        },
      );
    });
  }

  async #sweep(): Promise<void> {
    const found = await this.#loop.submit((catalog) =>
      [...catalog.byNumber.values()].map((log) => ({ log, view: log.view() })),
    );
    // By now these views are committed, and no one else erases their rows.
    const nowMs = this.#clock.now();
    const plans = found.map(({ log, view }) => ({ log, view, base: lastExpired(this.#store, view, nowMs) }));
    const dropping = plans.filter(({ view, base }) => base !== view.head.base);
    await this.#loop.submit((catalog) => {
      for (const { log, base } of dropping) if (!log.settings.deleted) catalog.change(log).sweep({ base });
    });
    for (const { log, view, base } of plans) {
      await this.#erase(log, view.head.erasedBlock, base.number);
      if (isWorthReclaiming(view, base)) await this.#reclaim(log, view.head.reclaimedBlock, base);
      if (view.settings.deleted) await this.#loop.submit((catalog) => catalog.purge(log));
    }
  }

  async #erase(log: Log, after: number, last: number): Promise<void> {
    for (let erasedBlock = after; erasedBlock < last; ) {
      await this.#loop.submit((catalog) => {
        for (let rows = 0; rows < ERASED_ROWS_PER_COMMIT && erasedBlock < last; ) {
          const { number, shards, counts } = readBlock(this.#store, log.number, ++erasedBlock);
          const parts = [RECEIPTS, ...shards.filter((_, index) => counts[index]! > 0)];
          for (const part of parts) catalog.erase(partKey(log.number, number, part));
          catalog.erase(blockKey(log.number, number));
          rows += parts.length + 1;
        }
        catalog.change(log).sweep({ erasedBlock });
      });
    }
  }

  /**
   * LevelDB compacts a range by merging the levels above into the lowest. A table that holds both a row and its
   * deletion can be flushed straight to the lowest, and then takes a second pass, with a deletion above it.
   */
  async #reclaim(log: Log, after: number, last: Block): Promise<void> {
    const parts = [partKey(log.number, after + 1, RECEIPTS), partKey(log.number, last.number + 1, RECEIPTS)] as const;
    const blocks = [blockKey(log.number, after + 1), blockKey(log.number, last.number + 1)] as const;
    for (const [from, to] of [parts, blocks, parts]) {
      await this.#loop.submit((catalog) => catalog.erase(from));
      await this.#store.compact(from, to);
    }
    const reclaimed = { reclaimedBlock: last.number, reclaimedBytes: last.sizeBytes };
    await this.#loop.submit((catalog) => catalog.change(log).sweep(reclaimed));
  }
}

/** A block expires by its age, or once the blocks after it fill the log's size. */
function lastExpired(store: CompactingStore, view: LogView, nowMs: number): Block {
  const { retentionMs, retentionBytes } = view.settings;
  const { base, tip } = view.head;
  const isKept = ({ appendTimeMs, sizeBytes }: Block): boolean =>
    nowMs - appendTimeMs < retentionMs && (retentionBytes === 0 || tip.sizeBytes - sizeBytes < retentionBytes);
  if (base.number === tip.number) return base;
  return isKept(tip) ? searchBlocks(store, view, base, isKept).before : tip;
}

function isWorthReclaiming({ head }: LogView, base: Block): boolean {
  const garbageBytes = base.sizeBytes - head.reclaimedBytes;
  const retainedBytes = head.tip.sizeBytes - base.sizeBytes;
  if (retainedBytes === 0) return garbageBytes > 0;
  return garbageBytes >= Math.min(Math.max(retainedBytes / 8, GARBAGE_BYTES.least), GARBAGE_BYTES.most);
}
