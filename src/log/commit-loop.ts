import type { Clock } from "../engine/clock.js";
import { deferred } from "../model/deferred.js";
import type { Store } from "../state/store.js";
import { Catalog, findLog, type LogAddress } from "./catalog.js";
import { LogRefusal } from "./refusal.js";
import type { LogView } from "./rows.js";

/** A commit takes no further request once it is this large. */
const FULL_COMMIT_BYTES = 4 << 20;
/** With this much waiting, streams are not read. With four times as much, single appends are turned away. */
const FULL_QUEUE_BYTES = 8 << 20;
/** What a request counts for beside its bytes, so that empty ones are bounded too. */
const REQUEST_BYTES = 1 << 10;

/** Runs while no commit is in flight. It may throw a `LogRefusal`; any other error stops the loop. */
export type Operation<Result> = (catalog: Catalog, nowMs: number) => Result;

interface Request {
  readonly operation: Operation<unknown>;
  readonly sizeBytes: number;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

/** Runs the operations that are waiting, commits them as one, and only then shows and answers them. */
export class LogCommitLoop {
  readonly #failure = deferred<unknown>();
  /** Resolves with the error that has stopped the loop, if one ever does. */
  readonly failure = this.#failure.promise;
  readonly #store: Store;
  readonly #clock: Clock;
  readonly #catalog: Catalog;
  readonly #committed = new Map<string, LogView>();
  readonly #watchers = new Map<string, Set<() => void>>();
  #queue: Request[] = [];
  #queuedBytes = 0;
  readonly #waitingForRoom: (() => void)[] = [];
  #running: Promise<void> | undefined;
  #isStopped = false;

  constructor(store: Store, clock: Clock) {
    this.#store = store;
    this.#clock = clock;
    this.#catalog = new Catalog(store);
    for (const [name, log] of this.#catalog.byName) this.#committed.set(name, log.view());
  }

  get isOverloaded(): boolean {
    return this.#queuedBytes >= 4 * FULL_QUEUE_BYTES;
  }

  /** The log as of the last commit. Its rows are sure to be there until the caller next yields. */
  committed(address: LogAddress): LogView {
    if (this.#isStopped) throw stopping();
    return findLog(this.#committed, address);
  }

  /** Calls back after each commit to a log of this name, and when the loop stops. The result ends that. */
  watch(name: string, callback: () => void): () => void {
    const watchers = this.#watchers.get(name) ?? new Set();
    this.#watchers.set(name, watchers.add(callback));
    return () => {
      if (watchers.delete(callback) && watchers.size === 0) this.#watchers.delete(name);
    };
  }

  /** Operations run in the order in which they are submitted. */
  submit<Result>(operation: Operation<Result>, payloadBytes = 0): Promise<Result> {
    if (this.#isStopped) return Promise.reject(stopping());
    return new Promise((resolve, reject) => {
      const sizeBytes = payloadBytes + REQUEST_BYTES;
      this.#queue.push({ operation, sizeBytes, resolve, reject });
      this.#queuedBytes += sizeBytes;
      this.#running ??= this.#run();
    });
  }

  /** Resolves when the queue is short enough for a stream to go on. */
  async room(): Promise<void> {
    while (this.#queuedBytes >= FULL_QUEUE_BYTES) await new Promise<void>((wake) => this.#waitingForRoom.push(wake));
  }

  /** Stops for good, as after a failed commit. */
  fail(error: unknown): void {
    this.#failure.resolve(error);
    void this.stop();
  }

  /** Refuses what is waiting, and resolves once the commit in flight has been answered. */
  async stop(): Promise<void> {
    this.#isStopped = true;
    for (const { reject } of this.#take(Number.POSITIVE_INFINITY)) reject(stopping());
    for (const watchers of this.#watchers.values()) for (const callback of watchers) callback();
    await this.#running;
  }

  async #run(): Promise<void> {
    // Requests that arrive together share the first commit too.
    await new Promise<void>((resolve) => this.#clock.soon(resolve));
    while (this.#queue.length > 0) {
      const requests = this.#take(FULL_COMMIT_BYTES);
      try {
        const nowMs = this.#clock.now();
        const answers = requests.map((request) => this.#perform(request, nowMs));
        const { changes, views } = this.#catalog.flush();
        if (changes.length > 0) await this.#store.commit(changes);
        this.#show(views);
        for (const answer of answers) answer();
      } catch (error) {
        // The commit may or may not have landed, which a retry after the restart finds out.
        for (const { reject } of requests) reject(stopping());
        this.fail(error);
      }
    }
    this.#running = undefined;
  }

  #take(limitBytes: number): Request[] {
    let count = 0;
    let takenBytes = 0;
    while (count < this.#queue.length && takenBytes < limitBytes) takenBytes += this.#queue[count++]!.sizeBytes;
    this.#queuedBytes -= takenBytes;
    for (const wake of this.#waitingForRoom.splice(0)) wake();
    return this.#queue.splice(0, count);
  }

  /** A refusal waits for the commit too, since it may rest on what that holds. */
  #perform({ operation, resolve, reject }: Request, nowMs: number): () => void {
    try {
      const result = operation(this.#catalog, nowMs);
      return () => resolve(result);
    } catch (error) {
      if (error instanceof LogRefusal) return () => reject(error);
      throw error;
    }
  }

  #show(views: readonly LogView[]): void {
    for (const view of views) {
      const { name, deleted } = view.settings;
      if (!deleted) this.#committed.set(name, view);
      else if (this.#committed.get(name)?.number === view.number) this.#committed.delete(name);
    }
    for (const { settings } of views) for (const callback of this.#watchers.get(settings.name) ?? []) callback();
  }
}

export function stopping(): LogRefusal {
  return new LogRefusal("UNAVAILABLE", "the log server is stopping");
}
