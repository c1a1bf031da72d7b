import { asyncCallOf } from "../model/async-call.js";
import { boltOf } from "../model/bolt.js";
import { serviceOf } from "../model/remote.js";
import {
  type AnyComputation,
  type ComputationStage as ComputationPlan,
  DEAD_LETTERS_OUTPUT,
  MAIN_OUTPUT,
  type Stage,
  type Topology,
} from "../model/topology.js";
import { Confluence } from "../watermark/confluence.js";
import type { Progress } from "../watermark/progress.js";
import { AsyncStage } from "./async-stage.js";
import { Backlog } from "./backlog.js";
import { BoltStage } from "./bolts/bolt-stage.js";
import { BroadcastHop, untilEnded } from "./broadcast-input.js";
import type { BundleTarget } from "./bundle.js";
import { CallingStage } from "./calling-stage.js";
import { ChannelReceiver } from "./channel-receiver.js";
import { ChannelSender } from "./channel-sender.js";
import { CombiningHop } from "./combining/combining-hop.js";
import { ComputationStage } from "./computation-stage.js";
import { channelName, hasCaughtUp } from "./edges.js";
import { EncodingHop } from "./encoding-hop.js";
import { Flows } from "./flows.js";
import { Graph, type Input } from "./graph.js";
import { outboxHead, stageHead } from "./head.js";
import { Hop } from "./hop.js";
import type { Host } from "./host.js";
import type { Layout } from "./layout.js";
import { LocalStage } from "./local-stage.js";
import { PreparedFlow } from "./prepared-flow.js";
import { checkPlaceOfHandlers, RemoteStage } from "./remote-stage.js";
import { SinkStage } from "./sink-stage.js";
import { SourceStage } from "./source-stage.js";

/** The share of the cache that a partial is allowed for, since absorbing it may load or make a key. */
const PARTIAL_BUDGET_BYTES = 1024;

export type RunningStage = SourceStage | ComputationStage | SinkStage;

/** Something that output queues up in, and that can ask the stages upstream of it to wait. */
export type Outlet = ChannelSender | SinkStage | CallingStage | Backlog;

/** One feeder's way into a stage: a channel, or a backlog. */
export interface Inlet<Receiver = ChannelReceiver> {
  readonly receiver: Receiver;
  /** What must be taken first. */
  readonly backlog?: Backlog | undefined;
  readonly stage: RunningStage;
  /** The stage itself, or one of its broadcast tables. */
  readonly target: BundleTarget;
}

/** One shard's stages and channels, connected. Every list is in the topology's order. */
export class Wiring {
  readonly stages: RunningStage[] = [];
  readonly senders: ChannelSender[] = [];
  readonly inlets: Inlet[] = [];
  readonly backlogs: Inlet<Backlog>[] = [];
  /** For each stage, the outlets that its records can reach without leaving the shard. */
  readonly outletsOf = new Map<RunningStage, Set<Outlet>>();
  readonly hopsFrom = new Map<RunningStage, Map<Stage, Hop>>();
  readonly #host: Host;
  readonly #pipeline: string;
  readonly #layout: Layout;
  readonly #graph: Graph;
  readonly #inputs: readonly Input[];
  readonly #flows: Flows;
  readonly #running = new Map<Stage, RunningStage>();
  readonly #confluences = new Map<Stage, Confluence>();

  constructor(host: Host, topology: Topology, layout: Layout) {
    this.#host = host;
    this.#pipeline = topology.name;
    this.#layout = layout;
    this.#graph = new Graph(topology);
    this.#inputs = topology.stages.flatMap((plan) => this.#graph.inputsOf(plan));
    this.#flows = new Flows(this.#inputs.map(({ reader }) => reader));
    for (const plan of topology.stages) if (this.#shardsOf(plan).includes(host.name)) this.#start(plan);
    for (const [plan, stage] of this.#running) this.#connectInputs(plan, stage);
    for (const [plan, stage] of [...this.#running].reverse()) this.#connectOutputs(plan, stage);
  }

  #shardsOf(stage: Stage): readonly string[] {
    return this.#layout.get(stage.name)!;
  }

  #start(plan: Stage): void {
    let stage: RunningStage;
    if (plan.kind === "source") stage = new SourceStage(this.#host, plan, this.#graph.needsOrigins(plan));
    else if (plan.kind === "sink") stage = new SinkStage(this.#host, plan, this.#pipeline);
    else stage = startComputation(this.#host, plan, this.#layout);
    this.stages.push(stage);
    this.#running.set(plan, stage);
    this.#confluences.set(plan, new Confluence());
    this.outletsOf.set(stage, new Set(stage instanceof SinkStage ? [stage] : []));
  }

  #connectInputs(plan: Stage, stage: RunningStage): void {
    if (stage instanceof SourceStage) return;
    const inputs = this.#graph.inputsOf(plan);
    if (stage instanceof ComputationStage) stage.singleFeeder = inputs.flatMap(({ feeders }) => feeders).length === 1;
    for (const input of inputs) {
      for (const feeder of input.feeders) {
        const backlog = this.#connectBacklog(feeder, input, stage);
        for (const shard of this.#shardsOf(feeder)) {
          if (shard === this.#host.name) continue;
          const receiver = new ChannelReceiver(this.#host, channelOf(feeder, shard, input, this.#host.name));
          this.inlets.push({ receiver, backlog, stage, target: this.#attach(feeder, input, receiver.progress) });
        }
      }
    }
  }

  #connectBacklog(feeder: Stage, input: Input, stage: RunningStage): Backlog | undefined {
    const { head, name } = this.#host;
    const stored = outboxHead(head, channelOf(feeder, name, input, name));
    if (stored.batches.first === stored.batches.next) return undefined;
    const receiver = new Backlog(this.#host, stored);
    this.backlogs.push({ receiver, stage, target: this.#attach(feeder, input, receiver.progress) });
    return receiver;
  }

  /** Makes a stage of this shard follow the progress of a feeder, and returns where that feeder's records go. */
  #attach(feeder: Stage, { stage: plan, table }: Input, progress: Progress): BundleTarget {
    const stage = this.#running.get(plan) as ComputationStage | SinkStage;
    const sources = this.#graph.sourcesOf(feeder);
    const followed = (): Progress => this.#confluences.get(plan)!.add(progress, sources, feeder.kind === "source");
    if (stage instanceof SinkStage) {
      if (this.#followsTime(plan)) stage.inputs.push(followed());
      return stage;
    }
    const hasTimes = sources.some(({ finite, timing }) => timing.eventTime || !finite);
    stage.inputs.push(table === undefined || hasTimes ? followed() : untilEnded(progress));
    if (table === undefined) return stage;
    const { timed, timeless } = stage.tables.get(table)!;
    return hasTimes ? timed : timeless;
  }

  /** Precondition: the stages downstream have been connected. */
  #connectOutputs(plan: Stage, stage: RunningStage): void {
    const hops = new Map<Stage, Hop>();
    this.hopsFrom.set(stage, hops);
    for (const input of this.#inputs) {
      if (input.feeders.includes(plan)) hops.set(input.reader, this.#hop(plan, stage, input));
    }
    if (stage instanceof SinkStage) stage.hasReaders = hops.size > 0;
    for (const output of this.#flows.outputsRead(plan.name)) {
      stage.outputs.named(output).emit = this.#flows.compile(plan.name, output, (reader) => hops.get(reader)!.entry());
    }
    if (stage instanceof SourceStage) {
      if (stage.outputs.main.emit) {
        stage.preparedFlow = new PreparedFlow((defer) =>
          this.#flows.compile(plan.name, MAIN_OUTPUT, (reader) => defer(hops.get(reader)!.entry())),
        );
      }
      const straight = this.#flows.straightTo(plan.name, MAIN_OUTPUT);
      const hop = straight && hops.get(straight.reader);
      if (hop instanceof CombiningHop) stage.foldRunsWith(hop.runEntry(straight!.keyOf));
      const local = this.#localDownstreamOf(plan);
      stage.onProgress = (): void => {
        for (const computation of local) computation.advance();
      };
    }
  }

  /** The computations that see the stage's watermark move record by record. Combined records are held for longer. */
  #localDownstreamOf(plan: Stage): ComputationStage[] {
    const reached = new Set([plan]);
    for (const other of this.#running.keys()) {
      const passesOn = (feeder: Stage): boolean => reached.has(feeder) && !this.#combinerFor(feeder, other);
      if (this.#graph.feedersOf(other).some(passesOn)) reached.add(other);
    }
    return [...reached].map((other) => this.#running.get(other)).filter((other) => other instanceof ComputationStage);
  }

  /** Precondition: the reader has been connected, if it is on this shard. */
  #hop(plan: Stage, stage: RunningStage, input: Input): Hop {
    const reader = input.stage;
    const hop = this.#newHop(plan, stage.outputs.progress, input);
    hop.owners = this.#layout.ownersOf(reader.name);
    const outlets = this.outletsOf.get(stage)!;
    for (const shard of this.#shardsOf(reader)) {
      if (shard === this.#host.name) {
        const local = this.#running.get(reader)!;
        for (const outlet of this.outletsOf.get(local)!) outlets.add(outlet);
        if (local instanceof CallingStage) outlets.add(local);
        const ownChannel = channelOf(plan, shard, input, shard);
        for (const { receiver } of this.backlogs) if (receiver.outbox.name === ownChannel) outlets.add(receiver);
        hop.targets.push(this.#attach(plan, input, hop.progress));
      } else {
        const channel = {
          channel: channelOf(plan, this.#host.name, input, shard),
          receiver: shard,
          progress: this.#followsTime(reader) ? hop.progress : undefined,
          withOrigins: this.#graph.needsOrigins(reader),
        };
        const sender = new ChannelSender(this.#host, channel, hop.progress);
        this.senders.push(sender);
        outlets.add(sender);
        hop.targets.push(sender);
      }
    }
    return hop;
  }

  #newHop(feeder: Stage, progress: Progress, { stage: reader, table }: Input): Hop {
    if (table !== undefined) return new BroadcastHop(progress);
    if (reader.kind === "sink" && reader.sink.encoder && !this.#running.has(reader)) {
      return new EncodingHop(progress, reader.name, reader.sink.encoder(), this.#host.tracker?.newClaims());
    }
    const combiner = this.#combinerFor(feeder, reader);
    const maxPartials = this.#host.limits.cacheBytes / PARTIAL_BUDGET_BYTES;
    return combiner ? new CombiningHop(progress, reader.name, combiner, maxPartials) : new Hop(progress);
  }

  /**
   * A partial cannot be taken apart again. So nothing is combined where single records may have to be set aside, as
   * dead letters or as late because the reader went on without their feeder, or where each sees a table of its time,
   * or belongs to a tree.
   */
  #combinerFor(feeder: Stage, reader: Stage): AnyComputation["combiner"] {
    if (reader.kind !== "computation" || !reader.computation.combiner || this.#host.tracker) return undefined;
    if (this.#graph.inputsOf(reader).length > 1 || !hasCaughtUp(this.#host, feeder.name, reader.name)) return undefined;
    if (feeder.kind === "sink") return undefined;
    const inputs = this.#graph.feedersOf(reader).flatMap((other) => this.#shardsOf(other));
    const neverIdle = this.#graph
      .sourcesOf(feeder)
      .every(({ finite, timing }) => finite && timing.idleMs === undefined);
    const takesDeadLetters = this.#flows.outputsRead(reader.name).has(DEAD_LETTERS_OUTPUT);
    // The reader may have gone on with one of the shards that this one was merged from.
    const { output, announced } = stageHead(this.#host.head, feeder.name);
    const isSoleInput = inputs.length === 1 && output.watermark >= announced;
    return (isSoleInput || neverIdle) && !takesDeadLetters ? reader.computation.combiner : undefined;
  }

  #followsTime(reader: Stage): boolean {
    if (reader.kind !== "sink" || reader.sink.carriesTime || reader.sink.lingers) return true;
    return this.#flows.outputsRead(reader.name).size > 0;
  }
}

function startComputation(host: Host, plan: ComputationPlan, layout: Layout): ComputationStage {
  const bolt = boltOf(plan.computation);
  if (bolt) return new BoltStage(host, plan, bolt, layout);
  const call = asyncCallOf(plan.computation);
  if (call) return new AsyncStage(host, plan, call);
  const service = serviceOf(plan.computation);
  checkPlaceOfHandlers(host, plan, service !== undefined);
  return service ? new RemoteStage(host, plan, service) : new LocalStage(host, plan);
}

function channelOf(from: Stage, fromShard: string, { stage, table }: Input, toShard: string): string {
  return channelName(from.name, fromShard, stage.name, toShard, table);
}
