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
  readonly host: string;
  readonly #wires: Wires;
  readonly #sent: Out[] = [];
  #lastArrival = 0;

  constructor(wires: Wires, host: string) {
    this.#wires = wires;
    this.host = host;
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
    this.#wires.world.trace?.(this.host, `closes a link with ${this.other.host}${refusal ? `: ${refusal}` : ""}`);
    this.#carry(() => this.other.hearClosed(refusal));
  }

  /** Later messages may still get through after a loss, but the link breaks in the end, as one over TCP would. */
  transmit(arrive: () => void): void {
    const { world, weather } = this.#wires;
    const isCut = this.#wires.cutUntil(this.host, this.other.host) > world.time;
    if (!world.random.chance(isCut ? 0.5 : weather.dropChance)) {
      this.#carry(arrive);
      return;
    }
    world.trace?.("network", `loses that message to ${this.other.host}`);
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
      this.#wires.world.trace?.(this.host, `finds a link with ${this.other.host} closed`);
      this.peer?.closed(refusal);
    });
  }

  timeOut(): void {
    const { world } = this.#wires;
    world.after(world.random.delay(world.random.pick([1, TIMEOUT_MS])), () => this.hearClosed());
  }

  #carry(arrive: () => void): void {
    const { world, weather } = this.#wires;
    const departure = Math.max(world.time, this.#wires.cutUntil(this.host, this.other.host));
    this.#lastArrival = Math.max(this.#lastArrival, departure + world.random.delay(weather.latencyMs));
    world.at(this.#lastArrival, arrive);
  }
}

/** All that lies between the shards. */
export class Wires {
  readonly world: World;
  weather: Weather;
  /** Whether a host says at once that it does not have a shard. Otherwise the link has to time out. */
  refuses = (_host: string): boolean => false;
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

  /** `hostOf` says where the process believes a shard to be. */
  networkOf(life: Life, hostOf = (shard: string): string => shard): Network {
    return {
      connect: (shard, hello, peer) => this.#connect(life, shard, hostOf(shard), hello, peer),
      listen: (shard, accept) => {
        const address = `${life.host}/${shard}`;
        if (life.alive) this.#listeners.set(address, { life, accept });
        return () => life.alive && this.#listeners.delete(address);
      },
    };
  }

  #connect(life: Life, shard: string, host: string, hello: Hello, peer: Peer<Ack>): Link<Delivery> {
    const address = `${host}/${shard}`;
    const sender = new End<Ack, Delivery>(this, life.host);
    const receiver = new End<Delivery, Ack>(this, host);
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
      const listener = this.#listeners.get(address);
      if (!listener?.life.alive && this.refuses(host)) return receiver.transmit(() => sender.hearClosed());
      if (!listener?.life.alive || !receiver.open) return sender.timeOut();
      receiver.belongTo(listener.life);
      listener.life.deliver(() => {
        if (this.#listeners.get(address) === listener) receiver.peer = listener.accept(hello, receiver);
        else receiver.close();
      });
    });
    return sender;
  }
}
