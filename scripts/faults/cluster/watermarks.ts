import { setTimeout as sleep } from "node:timers/promises";
import { Connections } from "../../../src/rpc/connections.js";
import { describeJob } from "../../../src/rpc/status/client.js";
import type { ShardSummary } from "../../../src/rpc/status/protocol.js";
import type { StampedReceipt } from "./pipeline.js";

const POLL_MS = 250;
const TIMEOUT_MS = 1000;

interface Sighting {
  readonly commit: number;
  readonly watermark: number;
}

/** Checks that no watermark goes back: neither those that workers show, nor those that a key's handler sees. */
export class Watermarks {
  failure: Error | undefined;
  /** How often a shard has shown a later watermark than before. */
  advances = 0;
  readonly #connections: Connections;
  readonly #polling: Promise<unknown>;
  /** By shard and stage, the latest commit that any worker has shown. */
  readonly #shown = new Map<string, Sighting>();
  readonly #byAccount = new Map<string, number>();
  #isClosed = false;

  constructor(addresses: readonly string[], token: string) {
    this.#connections = new Connections({ token });
    this.#polling = Promise.all(addresses.map((address) => this.#poll(address)));
  }

  /** Precondition: each account's receipts come in order. */
  check({ account, serial, watermark }: StampedReceipt): void {
    const before = this.#byAccount.get(account) ?? 0;
    if (watermark < before) throw new Error(`the watermark of ${account} went from ${before} to ${watermark}`);
    if (watermark > serial) throw new Error(`the watermark was ${watermark} before charge ${serial} had come`);
    this.#byAccount.set(account, watermark);
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#polling;
    this.#connections.close();
  }

  async #poll(address: string): Promise<void> {
    while (!this.#isClosed) {
      const asking = describeJob(this.#connections, address, { localOnly: true, timeoutMs: TIMEOUT_MS });
      for (const shard of (await asking.catch(() => undefined))?.shards ?? []) this.#note(shard);
      await sleep(POLL_MS);
    }
  }

  /** An owner that has been replaced may still show its last commit, so commits give the order, and not the clock. */
  #note(shard: ShardSummary): void {
    if (!shard.up) return;
    for (const { name, watermark } of shard.stages) {
      const [place, now] = [`"${name}" on ${shard.name}`, { commit: shard.commit, watermark }];
      const known = this.#shown.get(place) ?? now;
      const [earlier, later] = now.commit < known.commit ? [now, known] : [known, now];
      if (later.watermark < earlier.watermark) {
        const change = `${JSON.stringify(earlier)} to ${JSON.stringify(later)}`;
        this.failure ??= new Error(`the watermark of ${place} went back, from ${change}`);
      }
      if (later.watermark > known.watermark) this.advances++;
      this.#shown.set(place, later);
    }
  }
}
