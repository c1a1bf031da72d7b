import type { Acceptor, Ack, Delivery, Hello, Link, Network, Peer } from "../../src/engine/network.js";
import type { Life } from "./life.js";
import type { World } from "./world.js";

/** How long it typically takes to notice that a link is dead. */
const TIMEOUT_MS = 30;

/** The chances are per message. */
export interface Weather {
  readonly latencyMs: number;
  readonly dropChance: number;
  readonly duplicateChance: number;
  /** Of a service's replies, which are far fewer. */
  readonly replyDropChance: number;
}

/** Is shown one link's messages. */
export interface LinkWatcher {
  bundleSent(delivery: Delivery): void;
  ackSent(ack: Ack): void;
  ackHeard(ack: Ack): void;
}

export type WatchLink = (sender: string, receiver: string, hello: Hello) => LinkWatcher;

/** One end of a link. What it sends arrives in order, but may be late, repeated or lost. */
class End<In, Out> implements Link<Out> {
  other!: End<Out, In>;
  life: Life | undefined;
  peer: Peer<In> | undefined;
  onSend: (message: Out) => void = () => {};
  open = true;
  readonly shard: string;
  readonly #wires: Wires;
  readonly #sent: Out[] = [];
  #lastArrival = 0;

  constructor(wires: Wires, shard: string) {
    this.#wires = wires;
    this.shard = shard;
  }

  belongTo(life: Life): void {
    this.life = life;
    life.onEnd(() => this.open && this.other.timeOut());
  }

  send(message: Out): void {
    const { world, weather } = this.#wires;
    if (!this.life!.act() || !this.open) return;
    this.onSend(message);
    this.#sent.push(message);
    this.transmit(() => this.other.hear(message));
    if (!world.random.chance(weather.duplicateChance)) return;
    const old = world.random.pick(this.#sent.slice(-3));
    world.count("message is duplicated");
    this.#carry(() => this.other.hear(old));
  }

  close(refusal?: string): void {
    if (!this.life!.act() || !this.open) return;
    this.open = false;
    this.#wires.world.trace?.(this.shard, `closes a link with ${this.other.shard}${refusal ? `: ${refusal}` : ""}`);
    this.#carry(() => this.other.hearClosed(refusal));
  }

  /** Later messages may still get through after a loss, but the link breaks in the end, as one over TCP would. */
  transmit(arrive: () => void): void {
    const { world, weather } = this.#wires;
    const isCut = this.#wires.cutUntil(this.shard, this.other.shard) > world.time;
    if (!world.random.chance(isCut ? 0.5 : weather.dropChance)) {
      this.#carry(arrive);
      return;
    }
    world.trace?.("network", `loses that message to ${this.other.shard}`);
    world.count("message is lost");
    this.timeOut();
    this.other.timeOut();
  }

  hear(message: In): void {
    this.life?.deliver(() => this.open && this.peer!.receive(message));
  }

  hearClosed(refusal?: string): void {
    if (!this.life) this.open = false;
    this.life?.deliver(() => {
      if (!this.open) return;
      this.open = false;
      this.#wires.world.trace?.(this.shard, `finds a link with ${this.other.shard} closed`);
      this.peer?.closed(refusal);
    });
  }

  timeOut(): void {
    const { world } = this.#wires;
    world.after(world.random.delay(world.random.pick([1, TIMEOUT_MS])), () => this.hearClosed());
  }

  #carry(arrive: () => void): void {
    const { world, weather } = this.#wires;
    const departure = Math.max(world.time, this.#wires.cutUntil(this.shard, this.other.shard));
    this.#lastArrival = Math.max(this.#lastArrival, departure + world.random.delay(weather.latencyMs));
    world.at(this.#lastArrival, arrive);
  }
}

/** All that lies between the shards. */
export class Wires {
  readonly world: World;
  weather: Weather;
  readonly #watch: WatchLink;
  readonly #listeners = new Map<string, { readonly life: Life; readonly accept: Acceptor }>();
  readonly #cuts: { readonly from: readonly string[]; readonly to: readonly string[]; readonly until: number }[] = [];

  constructor(world: World, weather: Weather, watch: WatchLink) {
    this.world = world;
    this.weather = weather;
    this.#watch = watch;
  }

  /** For a while, nothing gets through in this direction: each message is either held up or lost. */
  cut(from: readonly string[], to: readonly string[], durationMs: number): void {
    this.#cuts.push({ from, to, until: this.world.time + durationMs });
  }

  cutUntil(from: string, to: string): number {
    const cuts = this.#cuts.filter((cut) => cut.from.includes(from) && cut.to.includes(to));
    return Math.max(0, ...cuts.map(({ until }) => until));
  }

  networkOf(life: Life): Network {
    return {
      connect: (shard, hello, peer) => this.#connect(life, shard, hello, peer),
      listen: (shard, accept) => {
        if (life.alive) this.#listeners.set(shard, { life, accept });
        return () => life.alive && this.#listeners.delete(shard);
      },
    };
  }

  #connect(life: Life, shard: string, hello: Hello, peer: Peer<Ack>): Link<Delivery> {
    const sender = new End<Ack, Delivery>(this, life.shard);
    const receiver = new End<Delivery, Ack>(this, shard);
    sender.other = receiver;
    receiver.other = sender;
    sender.belongTo(life);
    if (!life.act()) return sender;
    const watcher = this.#watch(life.shard, shard, hello);
    sender.onSend = watcher.bundleSent;
    receiver.onSend = watcher.ackSent;
    sender.peer = {
      closed: peer.closed,
      receive(ack) {
        watcher.ackHeard(ack);
        peer.receive(ack);
      },
    };
    sender.transmit(() => {
      const listener = this.#listeners.get(shard);
      if (!listener?.life.alive || !receiver.open) return sender.timeOut();
      receiver.belongTo(listener.life);
      listener.life.deliver(() => {
        if (this.#listeners.get(shard) === listener) receiver.peer = listener.accept(hello, receiver);
        else receiver.close();
      });
    });
    return sender;
  }
}
