import type { CommitLoop, Hold } from "../engine/commit-loop.js";
import { readHead } from "../engine/head.js";
import { HEAD_KEY } from "../state/row-keys.js";
import type { Row, RowChange, ScannableStore } from "../state/store.js";
import { sizeOfChange } from "./child.js";
import type { CellChanges, ParentShard } from "./site.js";

/** With this much unread, the parent's commits wait for the move: during the scan, and after it. */
const MAX_UNREAD_BYTES = 16 << 20;
const MAX_LAST_BYTES = 1 << 20;
/** If they have waited this long, the move is given up, so that a dead one cannot stop the job. */
const PATIENCE_MS = 10_000;

export interface RunningParent {
  readonly loop: CommitLoop;
  /** Calls `loop.halt()`, and resolves once the loop has ended and its shard is closed. */
  halt(): Promise<void>;
}

/**
 * A parent whose store is open in this process. Its cells are scanned in the order of their keys, with no snapshot,
 * and between pages come the changes that it has committed to the rows behind the scan. So nothing piles up.
 * After the scan it travels light, so that its journal becomes rows too, while it is still running.
 */
export class LocalParent implements ParentShard {
  readonly #store: ScannableStore;
  readonly #running: RunningParent | undefined;
  /** Where the next page starts. Cells sort before the head, and nothing else does. */
  #cursor: Uint8Array = Uint8Array.of(0);
  #unread: RowChange[] = [];
  #unreadBytes = 0;
  #hold: Hold | undefined;
  #isHalting = false;
  #isGivenUp = false;
  #onNews: (() => void) | undefined;

  /** With no `running`, the job is stopped. */
  constructor(store: ScannableStore, running?: RunningParent) {
    this.#store = store;
    this.#running = running;
    if (running)
      running.loop.follower = { onCommit: (changes) => this.#follow(changes), onEnd: () => this.#onNews?.() };
  }

  async read(): Promise<CellChanges> {
    if (this.#isGivenUp) throw new Error("the move was given up, since it did not keep up with its parent");
    const cursor = this.#cursor;
    const behind = this.#unread.filter(({ key }) => Buffer.compare(key, cursor) < 0);
    this.#forgetUnread();
    if (cursor === HEAD_KEY) return { changes: behind, isScanned: await this.#emptyJournal() };
    // A commit that ends meanwhile may be in the page or not. Either way, the next read repeats it.
    const page = await this.#store.rows(cursor, HEAD_KEY);
    this.#cursor = page.length > 0 ? keyAfter(page.at(-1)!.key) : HEAD_KEY;
    return { changes: behind.concat(page), isScanned: false };
  }

  async halt(): Promise<void> {
    if (!this.#running) return;
    this.#isHalting = true;
    await this.#running.halt();
    if (readHead(this.#store).commit !== this.#running.loop.shard.committed.commit) {
      throw new Error("the move was given up, since its parent was restarted");
    }
  }

  async get(keys: readonly Uint8Array[]): Promise<(Uint8Array | undefined)[]> {
    return keys.map((key) => this.#store.get(key));
  }

  rows(from: Uint8Array, to: Uint8Array): Promise<Row[]> {
    return this.#store.rows(from, to);
  }

  async close(): Promise<void> {
    this.#giveUp();
  }

  /** True if there is nothing to do. Otherwise it resolves after the parent's next commit. */
  async #emptyJournal(): Promise<boolean> {
    if (!this.#running || this.#isHalting) return true;
    const { loop } = this.#running;
    if (loop.hasEnded) throw new Error("the move was given up, since its parent has stopped");
    loop.shard.travelLight(true);
    const { first, next } = loop.shard.committed.journal;
    if (first === next) return true;
    await new Promise<void>((resolve) => {
      this.#onNews = resolve;
      loop.wake();
    });
    return false;
  }

  #follow(changes: readonly RowChange[]): void {
    this.#onNews?.();
    if (this.#hold && !this.#isHalting) {
      this.#giveUp();
      return;
    }
    for (const change of changes) {
      if (change.key[0]! >= HEAD_KEY[0]!) continue;
      this.#unread.push(change);
      this.#unreadBytes += sizeOfChange(change);
    }
    const limitBytes = this.#cursor === HEAD_KEY ? MAX_LAST_BYTES : MAX_UNREAD_BYTES;
    if (this.#unreadBytes >= limitBytes) this.#hold ??= this.#running!.loop.hold(PATIENCE_MS);
  }

  #giveUp(): void {
    this.#isGivenUp = true;
    if (this.#running) this.#running.loop.follower = undefined;
    this.#running?.loop.shard.travelLight(false);
    this.#forgetUnread();
  }

  #forgetUnread(): void {
    this.#unread = [];
    this.#unreadBytes = 0;
    this.#hold?.release();
    this.#hold = undefined;
  }
}

export function keyAfter(key: Uint8Array): Uint8Array {
  return Buffer.concat([key, Uint8Array.of(0)]);
}
