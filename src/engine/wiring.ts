import { DEAD_LETTERS_OUTPUT, type Stage, type Topology } from "../model/topology.js";
import type { BundleTarget, Fold } from "./bundle.js";
import { ChannelReceiver } from "./channel-receiver.js";
import { ChannelSender } from "./channel-sender.js";
import { ComputationStage } from "./computation-stage.js";
import { Flows } from "./flows.js";
import { Graph } from "./graph.js";
import { handlerError, show } from "./handler-error.js";
import type { Host } from "./host.js";
import { type Layout, ownerIndex } from "./layout.js";
import { SinkStage } from "./sink-stage.js";
import { SourceStage } from "./source-stage.js";
import type { Emit } from "./stamp.js";

export type RunningStage = SourceStage | ComputationStage | SinkStage;

/** Something that output queues up in, and that can ask the stages upstream of it to wait. */
export type Outlet = ChannelSender | SinkStage;

/** One shard's stages and channels, connected. Every list is in the topology's order. */
export class Wiring {
  readonly stages: RunningStage[] = [];
  readonly senders: ChannelSender[] = [];
  readonly inlets: { readonly receiver: ChannelReceiver; readonly stage: RunningStage & BundleTarget }[] = [];
  /** For each stage, the outlets that its records can reach without leaving the shard. */
  readonly outletsOf = new Map<RunningStage, Set<Outlet>>();
  readonly #host: Host;
  readonly #layout: Layout;
  readonly #graph: Graph;
  readonly #flows: Flows;
  readonly #running = new Map<Stage, RunningStage>();

  constructor(host: Host, topology: Topology, layout: Layout) {
    this.#host = host;
    this.#layout = layout;
    this.#graph = new Graph(topology);
    this.#flows = new Flows(topology.stages);
    for (const plan of topology.stages) if (this.#shardsOf(plan).includes(host.name)) this.#start(plan);
    for (const [plan, stage] of this.#running) this.#connectInputs(plan, stage);
    for (const [plan, stage] of [...this.#running].reverse()) this.#connectOutputs(plan, stage);
  }

  #shardsOf(stage: Stage): readonly string[] {
    return this.#layout.get(stage.name)!;
  }

  #start(plan: Stage): void {
    let stage: RunningStage;
    if (plan.kind === "source") stage = new SourceStage(this.#host, plan);
    else if (plan.kind === "sink") stage = new SinkStage(this.#host, plan);
    else stage = new ComputationStage(this.#host, plan);
    this.stages.push(stage);
    this.#running.set(plan, stage);
    this.outletsOf.set(stage, new Set(stage instanceof SinkStage ? [stage] : []));
  }

  #connectInputs(plan: Stage, stage: RunningStage): void {
    if (stage instanceof SourceStage) return;
    const feeders = this.#graph.feedersOf(plan);
    const inputs = stage instanceof ComputationStage ? stage.inputs : [];
    if (stage instanceof ComputationStage) stage.singleFeeder = feeders.length === 1;
    for (const feeder of feeders) {
      for (const shard of this.#shardsOf(feeder)) {
        if (shard === this.#host.name) {
          inputs.push((this.#running.get(feeder) as SourceStage | ComputationStage).outputs.progress);
        } else {
          const receiver = new ChannelReceiver(this.#host, channelName(feeder, shard, plan, this.#host.name));
          inputs.push(receiver.progress);
          this.inlets.push({ receiver, stage });
        }
      }
    }
  }

  /** Precondition: the stages downstream have been connected. */
  #connectOutputs(plan: Stage, stage: RunningStage): void {
    if (stage instanceof SinkStage) return;
    const hops = new Map(this.#graph.readersOf(plan).map((reader) => [reader, this.#hop(plan, stage, reader)]));
    for (const output of this.#flows.outputsRead(plan.name)) {
      stage.outputs.named(output).emit = this.#flows.compile(plan.name, output, (reader) => hops.get(reader)!);
    }
    if (stage instanceof SourceStage) {
      const local = this.#localDownstreamOf(plan);
      stage.onProgress = (): void => {
        for (const computation of local) computation.advance();
      };
    }
  }

  #localDownstreamOf(plan: Stage): ComputationStage[] {
    const reached = new Set([plan]);
    for (const other of this.#running.keys()) {
      if (this.#graph.feedersOf(other).some((feeder) => reached.has(feeder))) reached.add(other);
    }
    return [...reached].map((other) => this.#running.get(other)).filter((other) => other instanceof ComputationStage);
  }

  /** The way from a stage to one of its readers: a call if the key is this shard's, and a channel if not. */
  #hop(plan: Stage, stage: SourceStage | ComputationStage, reader: Stage): Emit {
    const outlets = this.outletsOf.get(stage)!;
    const ways = this.#shardsOf(reader).map((shard): Emit => {
      if (shard === this.#host.name) {
        const local = this.#running.get(reader) as ComputationStage | SinkStage;
        for (const outlet of this.outletsOf.get(local)!) outlets.add(outlet);
        return local.receive;
      }
      const { progress } = stage.outputs;
      const channel = {
        channel: channelName(plan, this.#host.name, reader, shard),
        receiver: shard,
        progress: reader.kind === "sink" ? undefined : progress,
        withOrigins: this.#graph.needsOrigins(reader),
      };
      const sender = new ChannelSender(this.#host, channel, progress);
      this.senders.push(sender);
      outlets.add(sender);
      return sendThrough(sender, reader, this.#foldFor(reader));
    });
    if (ways.length === 1) return ways[0]!;
    return (key, value, stamp) => ways[ownerIndex(key, ways.length)]!(key, value, stamp);
  }

  /**
   * A partial cannot be taken apart again. So nothing is combined where single records may have to be set aside:
   * as dead letters, or as late because their partition was idle or joined a running source.
   */
  #foldFor(reader: Stage): Fold | undefined {
    if (reader.kind !== "computation" || this.#flows.outputsRead(reader.name).has(DEAD_LETTERS_OUTPUT))
      return undefined;
    const steady = this.#graph.sourcesOf(reader).every(({ finite, timing }) => finite && timing.idleMs === undefined);
    const { combiner } = reader.computation;
    return steady ? combiner?.fold.bind(combiner) : undefined;
  }
}

function channelName(from: Stage, fromShard: string, to: Stage, toShard: string): string {
  return `${JSON.stringify(from.name)}@${fromShard} > ${JSON.stringify(to.name)}@${toShard}`;
}

function sendThrough(sender: ChannelSender, reader: Stage, fold: Fold | undefined): Emit {
  return (key, value, stamp) => {
    try {
      if (fold && stamp.due === stamp.timestamp) sender.bundle.combine(key, value, stamp.timestamp, fold);
      else sender.bundle.add(key, value, stamp);
    } catch (error) {
      throw handlerError(`stage ${JSON.stringify(reader.name)}`, key, `record ${show(value)}`, error);
    }
  };
}
