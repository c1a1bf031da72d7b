import type { ReplayPolicy } from "../../model/guarantee.js";
import type { SourceBatch, SourceReader, SourceStatus } from "../../model/source.js";
import type { SourceStage } from "../../model/topology.js";
import { Encoder } from "../../state/codec/encoder.js";
import { PendingTrees } from "../../tracking/pending-trees.js";
import type { Verdicts } from "../../tracking/update.js";
import type { DoneBatch, TrackedBatch } from "../tracker.js";
import { Messages, Replays } from "./messages.js";
import { OpenBatches } from "./open-batches.js";
import { beforeEnd, type RootContext, type RootReader } from "./root.js";

/** A replay that is due while the source is blocked is looked at again after this long. */
const SHORTEST_ALARM_MS = 5;
const LONGEST_ALARM_MS = 1000;

/** A source whose every message is the root of a tree. It keeps each in memory, and replays only those that fail. */
export class MessageRoots implements RootReader {
  readonly #root: RootContext;
  readonly #reader: SourceReader<unknown>;
  readonly #plan: SourceStage;
  readonly #pending: PendingTrees<Messages>;
  readonly #open = new OpenBatches();
  readonly #encoder = new Encoder();
  readonly #ended = new Set<string>();
  /** By partition. */
  readonly #replays = new Map<string, Replays>();
  #heard: Verdicts[] = [];
  readonly #givenUp: [messages: Messages, index: number][] = [];
  /** The last batch polled, while the cap has not let all of it go. Nothing else is polled meanwhile. */
  #unsent: { readonly batch: SourceBatch<unknown>; readonly messages: Messages; readonly from: number } | undefined;
  /** No more are replayed at once, so that turns stay as bounded as the source's own batches keep them. */
  #largestBatch = 1;
  #readersNames: readonly string[] | undefined;
  #names: readonly string[] = [];
  #alarm: { readonly time: number; readonly cancel: () => void } | undefined;

  constructor(root: RootContext, reader: SourceReader<unknown>, plan: SourceStage, policy: ReplayPolicy) {
    const { clock, identity } = root.host;
    this.#root = root;
    this.#reader = reader;
    this.#plan = plan;
    this.#pending = new PendingTrees<Messages>(
      policy,
      {
        index: root.index,
        epoch: identity.epoch,
        random: () => clock.random(),
        done: (messages, index) => this.#onDone(messages, index),
        failed: (messages, index, reason) => {
          if (messages.isValue(index)) messages.failed?.(index, reason, false);
        },
        giveUp: (messages, index, tries, reason) => this.#onLastFailure(messages, index, tries, reason),
      },
      clock.now(),
    );
  }

  get sole(): boolean {
    return this.#reader.sole;
  }

  get live(): boolean {
    return !this.drained || this.#reader.live;
  }

  get pendingTrees(): number {
    return this.#pending.size;
  }

  get drained(): boolean {
    return this.#open.isEmpty;
  }

  /** One that the reader has dropped is kept, for the sake of its replays. */
  partitions(): readonly string[] {
    const names = this.#reader.partitions();
    if (names === this.#readersNames) return this.#names;
    for (const name of this.#open.partitions) if (!names.includes(name)) this.#ended.add(name);
    this.#readersNames = names;
    this.#names = [...new Set([...names, ...this.#open.partitions])];
    return this.#names;
  }

  poll(partition: string): TrackedBatch | SourceStatus {
    const polled = this.#takeReplays(partition) ?? this.#takeNew(partition);
    this.#setAlarm();
    // At "loading" the engine polls no other partition, and at "ended" not this one again.
    if (polled === "loading" && this.#replays.size > 0) return "empty";
    return polled === "ended" && !this.drained ? "empty" : polled;
  }

  pollKept(partition: string): TrackedBatch | undefined {
    const polled = this.#takeReplays(partition) ?? (this.#unsent && this.#takeNew(partition));
    this.#setAlarm();
    return typeof polled === "object" ? polled : undefined;
  }

  takeDone(): readonly DoneBatch[] {
    this.#pending.advance(this.#root.host.budget.now, this.#heard);
    this.#heard = [];
    this.#setAlarm();
    return this.#open.takeDone();
  }

  hear(verdicts: Verdicts): void {
    this.#heard.push(verdicts);
  }

  replayAll(): void {
    this.#pending.abandon(() => true);
  }

  fractionRead(): number | undefined {
    return this.#reader.fractionRead?.();
  }

  close(): Promise<void> {
    this.#alarm?.cancel();
    return this.#reader.close();
  }

  #takeReplays(partition: string): TrackedBatch | undefined {
    if (this.#replays.size === 0) this.#beginReplays();
    const replays = this.#replays.get(partition);
    this.#replays.delete(partition);
    // The engine may have done with their partitions for this slice.
    if (this.#replays.size > 0) this.#root.host.wake();
    return replays?.toBatch(this.#root.anchoring, () => ({ file: `a replay of ${partition}`, line: 0, text: "" }));
  }

  #beginReplays(): void {
    const pending = this.#pending;
    const letters = this.#givenUp.splice(0, this.#largestBatch);
    for (const [messages, index] of letters) this.#replay(messages, index, pending.begin(messages, index));
    for (let count = letters.length; count < this.#largestBatch; count++) {
      const next = pending.takeReplay();
      if (!next) return;
      this.#replay(next.batch, next.index, next.tree);
    }
  }

  #replay(messages: Messages, index: number, tree: number): void {
    const { partition } = messages.place;
    if (!this.#replays.has(partition)) this.#replays.set(partition, new Replays());
    this.#replays.get(partition)!.add(messages, index, tree);
  }

  #takeNew(partition: string): TrackedBatch | SourceStatus {
    const { room } = this.#pending;
    if (room === 0) return "loading";
    if (!this.#unsent) {
      const polled = this.#ended.has(partition) ? "ended" : this.#reader.poll(partition);
      if (polled === "ended" && this.#plan.source.finite) this.#ended.add(partition);
      if (typeof polled !== "object") return polled;
      this.#unsent = {
        batch: polled,
        messages: new Messages(polled, this.#open.add(partition, polled), this.#encoder),
        from: 0,
      };
    }
    const { batch, messages, from } = this.#unsent;
    if (messages.place.partition !== partition) return "empty";
    const { count } = messages;
    this.#largestBatch = Math.max(this.#largestBatch, count);
    const end = Math.min(count, from + room);
    const trees: number[] = [];
    for (let index = from; index < end; index++) trees.push(this.#pending.begin(messages, index));
    this.#unsent = end < count ? { batch, messages, from: end } : undefined;
    if (count === 0) {
      this.#open.finish(messages.place);
      this.#root.host.wake();
    }
    const watermark = end < count ? undefined : beforeEnd(batch.watermark);
    return { ...messages.firstTry(batch, from, trees, this.#root.anchoring), watermark };
  }

  #onDone(messages: Messages, index: number): void {
    if (messages.isValue(index)) messages.acked?.(index);
    if (--messages.unfinished === 0) this.#open.finish(messages.place);
  }

  /** A dead letter or a reject has nowhere else to go, so it is tried for as long as it takes. */
  #onLastFailure(messages: Messages, index: number, tries: number, error: string): void {
    this.#givenUp.push([messages, index]);
    if (!messages.isValue(index)) return;
    const timestamp = messages.timestamps?.[index] ?? this.#root.host.budget.now;
    const place = { stage: this.#plan.name, key: messages.keys?.[index] ?? "", timestamp };
    const letter = { ...place, value: messages.valueAt(index), error, tries };
    messages.deadLetters ??= new Map();
    messages.deadLetters.set(index, letter);
    messages.failed?.(index, error, true);
  }

  #setAlarm(): void {
    const { clock, budget, wake } = this.#root.host;
    const time = this.#pending.nextWakeTime;
    if (time >= (this.#alarm?.time ?? Number.POSITIVE_INFINITY)) return;
    this.#alarm?.cancel();
    const delayMs = Math.min(Math.max(time - budget.now, SHORTEST_ALARM_MS), LONGEST_ALARM_MS);
    const cancel = clock.after(delayMs, () => {
      this.#alarm = undefined;
      wake();
    });
    this.#alarm = { time: Math.min(time, budget.now + delayMs), cancel };
  }
}
