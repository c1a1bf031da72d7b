import type { Host } from "../host.js";
import type { Ack, Delivery, Hello, Link, Peer } from "../network.js";
import { TRACKING_CHANNEL } from "../tracker.js";

const RETRY_MS = 50;
/** Beyond this, what a silent shard has not acknowledged is dropped, and its trees are left to time out. */
const MAX_UNACKNOWLEDGED_BYTES = 16 << 20;

/** What a tracker learns from its links with one other shard. */
export interface PeerEvents {
  onMessage(message: Uint8Array): void;
  /** The shard has been started again, so its acker and its bundles are lost. */
  onRestart(): void;
}

/** Both ways between this shard's tracker and another's. A message outlives a broken link, but neither process. */
export class TrackingLink {
  readonly #host: Host;
  readonly #shard: string;
  readonly #events: PeerEvents;
  /** The messages from `#first` on. */
  readonly #unacknowledged: Uint8Array[] = [];
  #unacknowledgedBytes = 0;
  #first = 0;
  #out: Link<Delivery> | undefined;
  /** The other end has answered on `#out`. */
  #isUp = false;
  #cancelRetry: (() => void) | undefined;
  #in: Link<Ack> | undefined;
  #nextIn = 0;
  #peerEpoch = 0;

  constructor(host: Host, shard: string, events: PeerEvents) {
    this.#host = host;
    this.#shard = shard;
    this.#events = events;
  }

  /** From now on it keeps a link open, and so hears of a restart. Precondition: the shard's epoch is committed. */
  open(): void {
    if (!this.#out && !this.#cancelRetry) this.#connect();
  }

  send(message: Uint8Array): void {
    if (this.#unacknowledgedBytes > MAX_UNACKNOWLEDGED_BYTES) {
      this.#forgetBefore(Number.POSITIVE_INFINITY);
      this.#out?.close();
      this.#out = undefined;
      this.#isUp = false;
    }
    if (this.#isUp) this.#out!.send({ sequence: this.#first + this.#unacknowledged.length, bundle: message });
    this.#unacknowledged.push(message);
    this.#unacknowledgedBytes += message.length;
    this.open();
  }

  accept(hello: Hello, link: Link<Ack>): Peer<Delivery> {
    this.#in?.close();
    this.#in = link;
    this.#noteEpoch(hello.epoch);
    this.#nextIn = Math.max(this.#nextIn, hello.first);
    const acknowledge = (): void => link.send({ next: this.#nextIn, creditBytes: 1, epoch: this.#host.identity.epoch });
    acknowledge();
    return {
      receive: ({ sequence, bundle }) => {
        if (sequence !== this.#nextIn || hello.epoch !== this.#peerEpoch) return;
        this.#nextIn++;
        acknowledge();
        this.#events.onMessage(bundle);
      },
      closed() {},
    };
  }

  close(): void {
    this.#cancelRetry?.();
    this.#out?.close();
    this.#in?.close();
  }

  #connect(): void {
    const { identity, network, clock, name } = this.#host;
    const next = this.#first + this.#unacknowledged.length;
    const hello = { ...identity, channel: TRACKING_CHANNEL + name, first: this.#first, next };
    this.#out = network.connect(this.#shard, hello, {
      receive: (ack) => this.#onAck(ack),
      // A refusal is left for the channels that carry records to report.
      closed: () => {
        this.#out = undefined;
        this.#isUp = false;
        this.#cancelRetry = clock.after(RETRY_MS, () => {
          this.#cancelRetry = undefined;
          this.#connect();
        });
      },
    });
  }

  #onAck({ next, epoch }: Ack): void {
    this.#noteEpoch(epoch);
    this.#forgetBefore(next);
    if (this.#isUp) return;
    this.#isUp = true;
    for (const [index, bundle] of this.#unacknowledged.entries()) {
      this.#out!.send({ sequence: this.#first + index, bundle });
    }
  }

  #forgetBefore(next: number): void {
    for (const { length } of this.#unacknowledged.splice(0, Math.max(0, next - this.#first))) {
      this.#unacknowledgedBytes -= length;
      this.#first++;
    }
  }

  #noteEpoch(epoch: number): void {
    if (epoch <= this.#peerEpoch) return;
    const wasKnown = this.#peerEpoch > 0;
    this.#peerEpoch = epoch;
    this.#nextIn = 0;
    if (wasKnown) this.#events.onRestart();
  }
}
