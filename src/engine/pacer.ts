import type { Stage, Topology } from "../model/topology.js";
import { ENDED } from "../watermark/progress.js";
import { Graph } from "./graph.js";
import type { Host } from "./host.js";
import type { Layout } from "./layout.js";
import type { Ack, Delivery, Link, Peer } from "./network.js";
import { PaceReceiver, PaceSender, type Standings } from "./pace-link.js";
import type { SourceStage } from "./source-stage.js";

/**
 * Holds a shard's sources back for slower ones, here or on other shards, so that what waits for a watermark stays small.
 *
 * Invariant: a source waits only for one that is being read and has a lower watermark. One that is blocked or waiting
 * is not being read, so no wait can be part of a cycle.
 */
export class Pacer {
  readonly #host: Host;
  /** For each source here, the names of the sources that it keeps pace with, its own included. */
  readonly #partners = new Map<SourceStage, readonly string[]>();
  readonly #isStopped: (source: SourceStage) => boolean;
  readonly #peers: readonly string[];
  #senders: PaceSender[] = [];
  readonly #receivers = new Set<PaceReceiver>();
  #told: Standings = new Map();
  #batchesTold = 0;

  /** `isStopped` says that a source cannot be read for now, because it is paused or its output is full. */
  constructor(
    host: Host,
    { topology, layout }: { readonly topology: Topology; readonly layout: Layout },
    sources: readonly SourceStage[],
    isStopped: (source: SourceStage) => boolean,
  ) {
    const groups = sourcesThatMeet(topology);
    for (const source of sources) this.#partners.set(source, groups.find((names) => names.includes(source.name)) ?? []);
    const shards = [...this.#partners.values()].flat().flatMap((name) => layout.get(name)!);
    this.#peers = [...new Set(shards)].filter((shard) => shard !== host.name);
    this.#host = host;
    this.#isStopped = isStopped;
  }

  get hasPeers(): boolean {
    return this.#peers.length > 0;
  }

  /** True while a source waits for word from another shard. */
  get awaitsPeer(): boolean {
    return this.#waiting().some((source) => source.mustWaitFor(this.#slowestElsewhere(source)));
  }

  /** The lowest watermark among the partitions that are being read, and whose records meet this source's. */
  slowestFor(source: SourceStage): number {
    let slowest = this.#slowestElsewhere(source);
    for (const other of this.#partners.keys()) {
      const meets = other !== source && this.#partners.get(source)!.includes(other.name);
      if (meets && !this.#isStopped(other)) slowest = Math.min(slowest, other.standing);
    }
    return slowest;
  }

  /** Call after each slice, whether or not the sources were read in it. */
  review(): void {
    this.#wakeIfReleased();
    if (this.#senders.length === 0) return;
    const standings = new Map<string, number>();
    let batches = 0;
    for (const source of this.#partners.keys()) {
      batches += source.batchesTaken;
      if (source.standing !== ENDED && !this.#isStopped(source)) standings.set(source.name, source.standing);
    }
    // Reading is news even where it moves no watermark, since it shows that this shard is not stuck.
    const hasRead = standings.size > 0 && batches !== this.#batchesTold;
    if (!hasRead && areEqual(standings, this.#told)) return;
    this.#told = standings;
    this.#batchesTold = batches;
    for (const sender of this.#senders) sender.tell(standings);
  }

  /** Precondition: the shard's epoch is committed. */
  goOnline(): void {
    this.#senders = this.#peers.map((shard) => new PaceSender(this.#host, shard));
  }

  accept(link: Link<Ack>): Peer<Delivery> {
    for (const old of this.#receivers) if (!old.isOpen) this.#receivers.delete(old);
    const receiver = new PaceReceiver(this.#host, link, () => this.#wakeIfReleased());
    this.#receivers.add(receiver);
    return receiver;
  }

  close(): void {
    for (const end of [...this.#senders, ...this.#receivers]) end.close();
  }

  #slowestElsewhere(source: SourceStage): number {
    let slowest = ENDED;
    for (const { standings } of this.#receivers) {
      for (const name of this.#partners.get(source)!) slowest = Math.min(slowest, standings.get(name) ?? ENDED);
    }
    return slowest;
  }

  #waiting(): SourceStage[] {
    return [...this.#partners.keys()].filter((source) => source.isHeld && !this.#isStopped(source));
  }

  #wakeIfReleased(): void {
    if (this.#waiting().some((source) => !source.mustWaitFor(this.slowestFor(source)))) this.#host.wake();
  }
}

/** Groups of the sources that feed one computation, or that are linked by a chain of such meetings. */
function sourcesThatMeet(topology: Topology): string[][] {
  const graph = new Graph(topology);
  const sources = graph.stages.filter(({ kind }) => kind === "source");
  let groups: Stage[][] = [];
  for (const stage of graph.stages.filter(({ kind }) => kind === "computation")) {
    const feeding = sources.filter((source) => graph.downstreamFrom(source).includes(stage));
    const linked = groups.filter((group) => group.some((source) => feeding.includes(source)));
    groups = [...groups.filter((group) => !linked.includes(group)), [...new Set([...linked.flat(), ...feeding])]];
  }
  return groups.map((group) => group.map(({ name }) => name));
}

function areEqual(one: Standings, other: Standings): boolean {
  return one.size === other.size && [...one].every(([name, watermark]) => other.get(name) === watermark);
}
