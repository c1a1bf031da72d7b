import { decodeValue } from "../state/codec/decoder.js";
import { encodeValue } from "../state/codec/encoder.js";
import type { Host } from "./host.js";
import type { Ack, Delivery, Link, Peer } from "./network.js";

/** A pace link's `Hello` names this channel. No channel of records can have the name, since theirs are quoted. */
export const PACE_CHANNEL = "pace";

const RETRY_MS = 100;
/** A shard that has been silent for this long is stuck, or cut off, and is no longer waited for. */
export const PATIENCE_MS = 5000;

/**
 * For each source that a shard is reading, the watermark of the slowest partition with more to read. It is advice on
 * when to read, and decides no result, so it is not stored and need not wait for a commit.
 */
export type Standings = ReadonlyMap<string, number>;

const NONE: Standings = new Map();

/** Tells one other shard the latest standings. One message is under way at a time, so none can queue up. */
export class PaceSender {
  readonly #host: Host;
  readonly #receiver: string;
  #latest = NONE;
  #isSent = true;
  #mayPost = false;
  #sequence = 0;
  #link: Link<Delivery> | undefined;
  #cancelRetry: (() => void) | undefined;

  constructor(host: Host, receiver: string) {
    this.#host = host;
    this.#receiver = receiver;
  }

  tell(standings: Standings): void {
    this.#latest = standings;
    this.#isSent = false;
    this.#post();
  }

  close(): void {
    this.#cancelRetry?.();
    this.#link?.close();
  }

  #post(): void {
    if (!this.#link) {
      // With no link the receiver waits for nothing, so a job that keeps up with its input never opens one.
      if (this.#latest.size > 0 && !this.#cancelRetry) this.#connect();
    } else if (this.#mayPost && !this.#isSent) {
      this.#mayPost = false;
      this.#isSent = true;
      this.#link.send({ sequence: this.#sequence++, bundle: encodeValue(this.#latest) });
    }
  }

  #connect(): void {
    const { identity, network, clock } = this.#host;
    const hello = { ...identity, channel: PACE_CHANNEL, first: 0, next: 0 };
    this.#mayPost = this.#isSent = false;
    this.#link = network.connect(this.#receiver, hello, {
      receive: () => {
        this.#mayPost = true;
        this.#post();
      },
      // A refusal is left for the channels that carry records to report.
      closed: () => {
        this.#link = undefined;
        this.#cancelRetry = clock.after(RETRY_MS, () => {
          this.#cancelRetry = undefined;
          this.#post();
        });
      },
    });
  }
}

/** What one other shard has said, for as long as that can be trusted. */
export class PaceReceiver implements Peer<Delivery> {
  standings = NONE;
  isOpen = true;
  readonly #host: Host;
  readonly #link: Link<Ack>;
  readonly #onChange: () => void;
  #next = 0;
  #cancelExpiry: (() => void) | undefined;

  constructor(host: Host, link: Link<Ack>, onChange: () => void) {
    this.#host = host;
    this.#link = link;
    this.#onChange = onChange;
    this.#askForMore();
  }

  receive({ sequence, bundle }: Delivery): void {
    if (sequence < this.#next) return;
    this.#next = sequence + 1;
    this.#believe(decodeValue(bundle) as Standings);
    this.#askForMore();
  }

  closed(): void {
    this.isOpen = false;
    this.#believe(NONE);
  }

  close(): void {
    this.#cancelExpiry?.();
    this.#link.close();
  }

  #believe(standings: Standings): void {
    this.#cancelExpiry?.();
    this.#cancelExpiry =
      standings.size > 0 ? this.#host.clock.after(PATIENCE_MS, () => this.#believe(NONE)) : undefined;
    this.standings = standings;
    this.#onChange();
  }

  #askForMore(): void {
    this.#link.send({ next: this.#next, creditBytes: 1, epoch: this.#host.identity.epoch });
  }
}
