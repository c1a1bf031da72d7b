import { invariant } from "../model/errors.js";
import { DEFAULT_GUARANTEE } from "../model/guarantee.js";
import type { Topology } from "../model/topology.js";
import { StateCache } from "../state/cache.js";
import type { Store } from "../state/store.js";
import { ENDED, hasMoved } from "../watermark/progress.js";
import type { Backlog } from "./backlog.js";
import { Budget } from "./budget.js";
import { CallingStage } from "./calling-stage.js";
import { type ChannelReceiver, DEAF_PEER } from "./channel-receiver.js";
import type { Clock } from "./clock.js";
import { ComputationStage } from "./computation-stage.js";
import { type Head, headRow, readHead, stageHead } from "./head.js";
import type { Hop } from "./hop.js";
import type { Driver, Host, Limits, Sampler } from "./host.js";
import { KeyReader } from "./key-reader.js";
import type { Layout } from "./layout.js";
import { ShardMonitor } from "./monitor/shard-monitor.js";
import type { Acceptor, Identity, Network } from "./network.js";
import type { Outbox } from "./outbox.js";
import { PACE_CHANNEL } from "./pace-link.js";
import { Pacer } from "./pacer.js";
import { SinkStage } from "./sink-stage.js";
import { SourceStage } from "./source-stage.js";
import { type ShardTracker, TRACKING_CHANNEL } from "./tracker.js";
import type { Turn } from "./turn.js";
import { type Inlet, type RunningStage, Wiring } from "./wiring.js";

/** How often a watermark that follows the wall clock is moved on. A little over its step, as timers may be early. */
const TICK_MS = 100;

/** The most records and timers in a turn while the shard travels light. */
const LIGHT_TURN_UNITS = 4096;

export interface ShardPlan {
  readonly name: string;
  readonly topology: Topology;
  readonly layout: Layout;
  readonly identity: Omit<Identity, "epoch" | "layoutVersion">;
  readonly limits: Limits;
  readonly store: Store;
  readonly network: Network;
  readonly clock: Clock;
  readonly sampler?: Sampler | undefined;
  /** Needed under at-least-once. It is passed in so that no other job loads it. */
  readonly Tracker?: (new (host: Host, plan: ShardPlan) => ShardTracker) | undefined;
}

/** One range of a node's keys. It takes input and yields turns; storing them is the commit loop's job. */
export class Shard {
  /** As of the last commit that is synced: all that may be shown to anyone. */
  committed: Head;
  /** Set when the job is about to stop: nothing more is read from sources. */
  sourcesPaused = false;
  readonly reader: KeyReader;
  /** Undefined under a clock with no stopwatch, as in a simulation. */
  readonly monitor: ShardMonitor | undefined;
  readonly #host: Host;
  readonly #layout: Layout;
  readonly #wiring: Wiring;
  readonly #sources: SourceStage[];
  readonly #computations: ComputationStage[];
  readonly #calling: CallingStage[];
  readonly #sinks: SinkStage[];
  readonly #outboxes: Outbox[];
  readonly #hops: Hop[];
  readonly #pacer: Pacer;
  #sealed: Head;
  #isLight = false;
  #stopListening: (() => void) | undefined;

  constructor(plan: ShardPlan, driver: Driver) {
    const head = readHead(plan.store);
    const layoutVersion = plan.layout.sharding.version;
    invariant(head.epoch === 0 || head.layoutVersion === layoutVersion, `shard ${plan.name} has adopted its layout`);
    const cache = new StateCache(plan.store, head.journal, plan.limits.cacheBytes);
    const budget = new Budget(plan.limits.turnUnits, cache);
    this.committed = this.#sealed = head;
    this.#layout = plan.layout;
    const host: Host = {
      ...plan,
      ...driver,
      identity: { ...plan.identity, layoutVersion, epoch: head.epoch + 1 },
      guarantee: plan.topology.guarantee ?? DEFAULT_GUARANTEE,
      head,
      cache,
      budget,
    };
    const isTracked = host.guarantee === "at-least-once";
    invariant(!isTracked || plan.Tracker !== undefined, "at-least-once comes with a tracker");
    this.#host = isTracked ? { ...host, tracker: new plan.Tracker!(host, plan) } : host;
    this.reader = new KeyReader(this.#host);
    this.#wiring = new Wiring(this.#host, plan.topology, plan.layout);
    const { stages, senders, backlogs } = this.#wiring;
    this.#sources = stages.filter((stage) => stage instanceof SourceStage);
    this.#computations = stages.filter((stage) => stage instanceof ComputationStage);
    this.#calling = stages.filter((stage) => stage instanceof CallingStage);
    this.#sinks = stages.filter((stage) => stage instanceof SinkStage);
    this.#hops = [...this.#wiring.hopsFrom.values()].flatMap((hops) => [...hops.values()]);
    this.#outboxes = [...senders, ...this.#sinks, ...backlogs.map(({ receiver }) => receiver)].map(
      ({ outbox }) => outbox,
    );
    this.monitor = plan.clock.stopwatch && new ShardMonitor(this.#host, this.#wiring, plan.clock.stopwatch);
    this.#pacer = new Pacer(this.#host, plan, this.#sources, (source) => this.sourcesPaused || this.#isBlocked(source));
  }

  async openSources(): Promise<void> {
    for (const source of this.#sources) await source.open(this.#layout.places.get(source.name)!);
  }

  /** Comes after every shard's sources are open, so that a mistake in the input leaves old output alone. */
  async openSinks(newJob: boolean): Promise<void> {
    for (const sink of this.#sinks) await sink.open(newJob);
  }

  /** Adds one slice of whatever is waiting to the turn. Returns true if there may be more. */
  work(): boolean {
    const { budget, clock } = this.#host;
    budget.startSlice(clock.now());
    this.monitor?.beginSlice();
    if (this.sourcesPaused) for (const stage of this.#calling) stage.windDown();
    for (const hop of this.#hops) hop.flushComplete();
    for (const sink of this.#sinks) if (sink.hasReaders && !this.#isBlocked(sink)) sink.letters.emit();
    // What is already inside goes first, so that a backlog of timers holds new input back.
    this.#advance();
    for (const source of this.#sources) source.storeDone();
    for (const backlog of this.#wiring.backlogs) this.#takeFrom(backlog);
    for (const inlet of this.#wiring.inlets) if (!inlet.backlog?.hasWaiting) this.#takeFrom(inlet);
    if (this.sourcesPaused) {
      for (const source of this.#sources) if (!this.#isBlocked(source)) source.windDown();
    } else if (this.#sources.length > 0) {
      for (const source of this.#sources)
        if (!budget.exhausted && !this.#isBlocked(source)) source.work(this.#pacer.slowestFor(source));
      this.#sources.push(this.#sources.shift()!);
    }
    this.#pacer.review();
    this.monitor?.endSlice();
    return budget.exhausted;
  }

  /** Just before it is handed over, a shard takes small turns and keeps no journal, so that little is left to move. */
  travelLight(isLight: boolean): void {
    const { budget, limits } = this.#host;
    this.#isLight = isLight;
    budget.turnUnits = isLight ? Math.min(LIGHT_TURN_UNITS, limits.turnUnits) : limits.turnUnits;
  }

  get turnFull(): boolean {
    return this.#host.budget.turnFull;
  }

  /** The wall time by which a turn should be ended even if no input has come. */
  get nextWakeTime(): number {
    const running = this.#computations.filter((stage) => !this.#isBlocked(stage));
    const ticks = !this.sourcesPaused && this.#sources.some((source) => source.followsClock);
    return Math.min(ticks ? this.#host.budget.now + TICK_MS : ENDED, ...running.map((stage) => stage.nextWallTime));
  }

  /** True when acknowledged output is still stored. Deleting it is not worth a commit of its own at once. */
  get untidy(): boolean {
    return this.#outboxes.some((outbox) => outbox.untidy);
  }

  get drained(): boolean {
    return (
      !this.#pacer.awaitsPeer &&
      this.#outboxes.every((outbox) => outbox.drained) &&
      this.#calling.every((stage) => stage.drained) &&
      this.#wiring.inlets.every(({ receiver }) => !receiver.hasWaiting)
    );
  }

  /** Some record may still have to be replayed, or some tuple be acknowledged. */
  get awaitsTrees(): boolean {
    return this.#sources.some((source) => !source.drained) || this.#calling.some((stage) => stage.lingers);
  }

  get sourcesExhausted(): boolean {
    return this.#sources.every((source) => source.exhausted);
  }

  get fractionsRead(): (number | undefined)[] {
    return this.#sources.map((source) => source.fractionRead);
  }

  /** Ends the turn. Undefined when there is nothing to commit. */
  endTurn(tidy: boolean): Turn | undefined {
    const { budget, cache, identity, tracker } = this.#host;
    budget.startClosing();
    for (const stage of this.#wiring.stages) {
      if (stage instanceof ComputationStage && !this.#isBlocked(stage)) {
        stage.advance();
        stage.endTurn();
      } else if (stage instanceof SinkStage) stage.endTurn();
      for (const hop of this.#wiring.hopsFrom.get(stage)!.values()) hop.flush();
    }
    const isFirst = this.#sealed.epoch < identity.epoch;
    const hasChanged = budget.spent > 0 || cache.hasChanges || this.#hasMoved() || tracker?.hasNews;
    const mustFile = this.#isLight && this.#sealed.journal.first < this.#sealed.journal.next;
    if (!isFirst && !hasChanged && !mustFile && !this.reader.hasAsked && !(tidy && this.untidy)) {
      if (this.#expectsNothing) for (const sink of this.#sinks) sink.press();
      return undefined;
    }

    const turn: Turn = { changes: [], afterCommit: [] };
    const commit = this.#sealed.commit + 1;
    turn.afterCommit.push(() => {
      this.committed = head;
      cache.synced(commit);
      if (isFirst) this.#goOnline();
    });
    this.reader.seal(turn);
    for (const sender of this.#wiring.senders) sender.seal(turn);
    const head: Head = {
      commit,
      epoch: identity.epoch,
      layoutVersion: identity.layoutVersion,
      stages: this.#wiring.stages.map((stage) => stage.seal(turn)),
      inboxes: this.#wiring.inlets.map(({ receiver }) => receiver.seal(turn)),
      outboxes: this.#outboxes.map((outbox) => outbox.seal(turn)),
      // Last, since sealing a stage writes to the cache.
      journal: this.#isLight ? cache.fileAll(commit, turn.changes) : cache.seal(commit, turn.changes),
    };
    tracker?.seal(turn);
    turn.changes.push(headRow(head));
    this.#sealed = head;
    budget.spent = 0;
    cache.evict();
    this.monitor?.seal(turn);
    return turn;
  }

  computation(name: string): ComputationStage {
    const stage = this.#computations.find((computation) => computation.name === name);
    invariant(stage !== undefined, `shard ${this.#host.name} runs the computation ${name}`);
    return stage;
  }

  hurrySinks(): void {
    for (const sink of this.#sinks) sink.hurry();
  }

  async flushSinks(): Promise<void> {
    await Promise.all(this.#sinks.map((sink) => sink.flush()));
  }

  /** Lets the sinks end the writes that are under way, and begin no more. */
  async haltSinks(): Promise<void> {
    await Promise.all(this.#sinks.map((sink) => sink.halt()));
  }

  async close(): Promise<void> {
    this.#stopListening?.();
    for (const sender of this.#wiring.senders) sender.close();
    for (const stage of this.#calling) stage.close();
    for (const { receiver } of this.#wiring.inlets) receiver.close();
    this.#pacer.close();
    this.#host.tracker?.close();
    this.reader.close();
    await Promise.all([...this.#sources, ...this.#sinks].map((stage) => stage.close()));
  }

  #takeFrom({ receiver, stage, target }: Inlet<Backlog | ChannelReceiver>): void {
    while (receiver.hasWaiting && !this.#host.budget.exhausted && this.#takesInput(stage)) {
      receiver.take(target);
      this.#advance();
    }
  }

  #advance(): void {
    for (const stage of this.#computations) if (!this.#isBlocked(stage)) stage.advance();
  }

  #isBlocked(stage: RunningStage): boolean {
    for (const outlet of this.#wiring.outletsOf.get(stage)!) if (outlet.full && outlet !== stage) return true;
    return false;
  }

  /** A stage with a full backlog or outbox of its own takes no input, but is not blocked. */
  #takesInput(stage: RunningStage): boolean {
    return !this.#isBlocked(stage) && !("full" in stage && stage.full);
  }

  /** A shard that others feed cannot tell. */
  get #expectsNothing(): boolean {
    return this.#wiring.inlets.length === 0 && this.sourcesExhausted && this.#calling.every((stage) => stage.drained);
  }

  #hasMoved(): boolean {
    const { stages } = this.#wiring;
    return stages.some(({ name, outputs }) => hasMoved(outputs.progress, stageHead(this.#sealed, name).output));
  }

  /** Waits for the first commit, so that no epoch is ever shown twice. */
  #goOnline(): void {
    const { inlets, senders } = this.#wiring;
    if (inlets.length > 0 || this.#pacer.hasPeers || this.#host.tracker)
      this.#stopListening = this.#host.network.listen(this.#host.name, this.#accept);
    for (const sender of senders) sender.connect();
    this.#pacer.goOnline();
    this.#host.tracker?.goOnline();
    void this.flushSinks();
  }

  readonly #accept: Acceptor = (hello, link) => {
    if (hello.layoutVersion !== this.#host.identity.layoutVersion) {
      link.close();
      return DEAF_PEER;
    }
    const isSameGraph = hello.graph === this.#host.identity.graph;
    if (hello.channel === PACE_CHANNEL && isSameGraph) return this.#pacer.accept(link);
    if (hello.channel.startsWith(TRACKING_CHANNEL) && isSameGraph) return this.#host.tracker!.accept(hello, link);
    const inlet = this.#wiring.inlets.find(({ receiver }) => receiver.channel === hello.channel);
    if (inlet && isSameGraph) return inlet.receiver.accept(hello, link);
    link.close("their pipelines differ in stages, settings or placement; run the same pipeline on every node");
    return DEAF_PEER;
  };
}
