import { setTimeout as sleep } from "node:timers/promises";
import { FieldCensus } from "../../formats/input/field-census.js";
import { durationMs } from "../../model/duration.js";
import { MillraceError, messageOf } from "../../model/errors.js";
import type { SourceBatch, SourceContext, SourceReader, SourceStatus } from "../../model/source.js";
import { copyValue } from "../../state/codec/plain-data.js";
import { Outages } from "./outages.js";
import { Family } from "./source-family.js";
import type { MessagePlan } from "./source-options.js";
import type { ConnectorPartition, StoredPlace } from "./source-partition.js";
import type { Supply } from "./source-prefetch.js";
import type { SourceConnector } from "./source-types.js";

/** A refusal within this time comes before anything is stored. After it the job starts, and waits where it can be seen. */
const OPENING_MS = 3000;
/** How long a job that has finished waits to hear whether there is new input. */
const RERUN_MS = 30_000;
/** For a connector that does not heed its signal. */
const CLOSING_MS = 2000;
/** Holds the watermark until the real partitions are known. No connector can list this name. */
const UNLISTED: readonly string[] = [""];

/** Serves the engine's polls from a connector, whose calls are made in the background. */
export class ConnectorReader<T> implements SourceReader<T> {
  sole = false;
  readonly live: boolean;
  readonly #connector: SourceConnector;
  readonly #plan: MessagePlan<T>;
  readonly #context: SourceContext;
  readonly #closing = new AbortController();
  readonly #outages: Outages;
  readonly #family: Family<T>;
  /** Set once the partitions are known. */
  #supply: Supply | undefined;
  #close: (() => void | Promise<void>) | undefined;
  #running: Promise<void> = Promise.resolve();
  #failure: { readonly error: unknown } | undefined;
  #census: FieldCensus | undefined;
  #hasClosedOne = false;
  #isCommitFailing = false;
  /** Partitions that have ended: true once a listing that began afterwards has shown any children. */
  readonly #ended = new Map<string, boolean>();
  #listSoon = new AbortController();

  constructor(connector: SourceConnector, plan: MessagePlan<T>, context: SourceContext) {
    const { signal } = this.#closing;

    this.live = plan.mode === "follow" && connector.listEvery !== undefined;
    this.#connector = connector;
    this.#plan = plan;
    this.#context = context;
    this.#outages = new Outages(connector, signal, context);
    this.#family = new Family(plan, this.#places, context.share, connector.name);
    if (plan.projection.whole && context.positions.size === 0) this.#census = new FieldCensus(plan.projection.paths);
  }

  async open(): Promise<this> {
    const opening = this.#connect().catch((error) => this.#fail(error));
    this.#running = opening.then(() => this.#keepListing()).catch((error) => this.#fail(error));
    const isRerun = this.#context.finished && this.#plan.mode !== "follow";
    const hasOpened = await settlesWithin(opening, isRerun ? RERUN_MS : OPENING_MS);
    if (isRerun && !hasOpened) this.#context.warn(`cannot tell whether ${this.#connector.name} has new input`);
    if (!this.#failure) return this;
    await this.close();
    throw this.#failure.error;
  }

  partitions(): readonly string[] {
    if (this.#failure) throw this.#failure.error;
    if (!this.#supply) return this.#context.finished ? this.#family.names : UNLISTED;
    if (this.#hasClosedOne) this.#family.advance(this.#supply);
    this.#hasClosedOne = false;
    return this.#family.names;
  }

  poll(name: string): SourceBatch<T> | SourceStatus {
    if (this.#failure) throw this.#failure.error;
    const partition = this.#family.members.get(name);
    if (!partition) return "loading";
    const polled = this.#next(partition);
    if (this.#census) this.#checkCensus(this.#census, polled);
    return polled;
  }

  async close(): Promise<void> {
    this.#closing.abort();
    this.#listSoon.abort();
    const prefetches = [...this.#family.members.values()].flatMap(({ prefetch }) => prefetch ?? []);
    for (const prefetch of prefetches) prefetch.resume();
    await settlesWithin(Promise.all([this.#running, ...prefetches.map(({ done }) => done)]), CLOSING_MS);
    await this.#disconnect();
  }

  get #places(): ReadonlyMap<string, StoredPlace> {
    return this.#context.positions as ReadonlyMap<string, StoredPlace>;
  }

  #next(partition: ConnectorPartition<T>): SourceBatch<T> | SourceStatus {
    const { name, prefetch } = partition;
    const { mode, timing } = this.#plan;
    if (partition.place.closed) return this.#family.isAwaited(name) ? "empty" : "ended";
    const batch = partition.nextBatch(this.#census);
    if (batch) return this.#acknowledged(batch, partition);
    if (prefetch!.state === "caught up") return "empty";
    if (prefetch!.state === "ended") {
      if (mode === "keep-open" && !this.#family.isParent(name)) return "ended";
      if (!this.live || this.#ended.get(name)) {
        this.#hasClosedOne = true;
        return partition.close();
      }
      if (!this.#ended.has(name)) this.#listSoon.abort();
      this.#ended.set(name, false);
    }
    // "loading" holds up the other partitions, which is of no use where there is no watermark to keep in step.
    return timing.maxDelayMs === undefined && timing.idleMs === undefined ? "empty" : "loading";
  }

  #acknowledged(batch: SourceBatch<T>, { name, place: { position } }: ConnectorPartition<T>): SourceBatch<T> {
    if (!this.#supply!.connection.committed || position === undefined) return batch;
    return Object.assign(batch, { committed: this.#tellCommitted.bind(this, name, position) });
  }

  async #tellCommitted(name: string, position: unknown): Promise<void> {
    try {
      await this.#supply!.connection.committed!(name, copyValue(position));
      this.#isCommitFailing = false;
    } catch (error) {
      if (this.#isCommitFailing || this.#closing.signal.aborted) return;
      this.#isCommitFailing = true;
      this.#context.warn(`cannot tell ${this.#connector.name} how far it has been read: ${messageOf(error)}`);
    }
  }

  async #connect(): Promise<void> {
    const { signal } = this.#closing;
    const { finished, wake, warn } = this.#context;
    const { name, listEvery } = this.#connector;
    const outages = this.#outages;
    const positions = new Map<string, unknown>();
    for (const [key, { position }] of this.#places) if (position !== undefined) positions.set(key, copyValue(position));
    const context = { bounded: this.#plan.mode !== "follow", positions, signal, warn };
    const connection = await outages.outlast(() => this.#connector.connect(context));
    this.#close = () => connection.close?.();
    if (signal.aborted) return this.#disconnect();
    const listing = await outages.outlast(() => connection.partitions());
    signal.throwIfAborted();
    this.#family.admit(listing);
    if (finished) {
      for (const { name, label, place } of this.#family.members.values()) {
        // One that was never closed has appeared since.
        const hasMore = await outages.outlast(() => connection.hasMore?.(name, place.position) ?? !place.closed);
        if (hasMore) throw tooLate(label);
      }
      return;
    }
    this.#family.checkNoneIsGone();
    this.sole = listEvery === undefined && listing.length === 1;
    this.#supply = { name, connection, outages, signal, heldBytes: 0, wake, fail: (error) => this.#fail(error) };
    this.#family.advance(this.#supply);
    wake();
  }

  async #keepListing(): Promise<void> {
    const supply = this.#supply;
    while (this.live && supply && !supply.signal.aborted) {
      const waitMs = durationMs(this.#connector.listEvery!, "listEvery");
      await sleep(waitMs, undefined, { signal: this.#listSoon.signal }).catch(() => {});
      supply.signal.throwIfAborted();
      this.#listSoon = new AbortController();
      const ended = [...this.#ended.keys()];
      const listing = await this.#outages.outlast(() => supply.connection.partitions());
      supply.signal.throwIfAborted();
      this.#family.admit(listing);
      this.#family.advance(supply);
      for (const name of ended) this.#ended.set(name, true);
      supply.wake();
    }
  }

  /** A field that no record has is taken for a misspelling, as in a file. */
  #checkCensus(census: FieldCensus, polled: SourceBatch<T> | SourceStatus): void {
    const follows = this.#plan.mode === "follow";
    const hasNoMore = ({ prefetch }: ConnectorPartition<T>): boolean => prefetch?.isDrained !== false;
    const lastChance = typeof polled === "string" && [...this.#family.members.values()].every(hasNoMore);
    if (!census.done && !(lastChance && census.records > 0)) return;
    this.#census = undefined;
    const complaint = census.complaint(this.#connector.name);
    // With several workers, a field that this one's partitions lack may be in another's.
    if (complaint && !follows && this.#context.share.count === 1) throw new MillraceError("FIX_INPUT", complaint);
    if (complaint) this.#context.warn(complaint);
  }

  async #disconnect(): Promise<void> {
    const close = this.#close;
    this.#close = undefined;
    await close?.();
  }

  #fail(error: unknown): void {
    if (this.#closing.signal.aborted) return;
    this.#failure ??= { error };
    this.#context.wake();
  }
}

function settlesWithin(work: Promise<unknown>, limitMs: number): Promise<boolean> {
  const waiting = new AbortController();
  const limit = sleep(limitMs, false, { signal: waiting.signal });
  return Promise.race([work.then(() => true), limit]).finally(() => waiting.abort());
}

function tooLate(partition: string): MillraceError {
  const problem = `${partition} has new input, but the job in this state folder has finished and closed its windows`;
  const wayOut =
    "start again with a new --state folder, and use --keep-open (keepOpen) or --follow for input that grows";
  return new MillraceError("USE_OTHER_STATE", `${problem}; ${wayOut}`);
}
