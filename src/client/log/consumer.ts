import { randomBytes } from "node:crypto";
import { hostname } from "node:os";
import type { millrace } from "../../generated/log.js";
import { durationMs } from "../../model/duration.js";
import { misuse } from "../../model/options.js";
import { GROUP_METHODS } from "../../rpc/log/protocol.js";
import { logStartOf } from "../../rpc/log/start.js";
import { type Route, retrying } from "../retry.js";
import { addressOf, countIn } from "./calls.js";
import type { ConsumeOptions } from "./consumer-types.js";
import { Lease, type Processor } from "./lease.js";
import type { LogName } from "./types.js";

/** Renewals are also how a member learns of shards that are free, so they are frequent even under a long lease. */
const LONGEST_RENEWAL_GAP_MS = 500;
const RENEWALS_PER_LEASE = 4;
const LEASE_MS = { least: 100, most: 3_600_000 };

/** One member of a consumer group: it renews its leases, and runs a processor for each. */
export class Consumer<T> {
  readonly #route: Route;
  readonly #options: ConsumeOptions;
  readonly #process: Processor<T>;
  readonly #leaseMs: number;
  readonly #joining: millrace.v1.IRenewLeasesRequest;
  #log: LogName;
  /** By shard. One whose lease is lost stays until its processor has returned, so that a shard never has two here. */
  readonly #running = new Map<number, { readonly lease: Lease<T>; readonly done: Promise<void> }>();
  readonly #released = new Set<number>();
  /** By `performance.now`. It counts from when the renewal was sent, so it passes before the server's does. */
  #liveUntilMs = 0;
  #expiry: NodeJS.Timeout | undefined;
  #isLeaving = false;
  #failure: { readonly error: unknown } | undefined;
  #wake = (): void => {};

  constructor(route: Route, log: LogName, options: ConsumeOptions, process: Processor<T>) {
    if (typeof options?.group !== "string") throw misuse("consume", "`group` must be the name of a group");
    if (typeof process !== "function") throw misuse("consume", "give a function that processes a shard");
    this.#leaseMs = durationMs(options.lease ?? "10s", "lease");
    if (this.#leaseMs < LEASE_MS.least || this.#leaseMs > LEASE_MS.most)
      throw misuse("consume", "`lease` is from 100ms to 1h");
    countIn(options.limit, "limit");
    const { from, fromTimeMs } = logStartOf(options.from, "consume");
    const start = from === "newest" ? { fromNewest: true } : { fromTimeMs };
    this.#joining = { group: options.group, member: newMemberName(), leaseMs: this.#leaseMs, ...start };
    this.#route = route;
    this.#log = log;
    this.#options = options;
    this.#process = process;
  }

  /** Resolves once the member has left, and all of its processors have returned. */
  async run(): Promise<void> {
    const { signal } = this.#options;
    if (signal?.aborted) return;
    const abandoning = new AbortController();
    const abandon = (): void => abandoning.abort();
    // A member that is leaving does not wait long for a server that is down: its leases run out by themselves.
    let patience: NodeJS.Timeout | undefined;
    const leave = (): void => {
      this.#leave();
      void this.#allReturned().then(() => {
        patience = setTimeout(abandon, this.#leaseMs).unref();
      });
    };
    signal?.addEventListener("abort", leave);
    this.#route.closed.addEventListener("abort", abandon);
    try {
      await this.#keepRenewing({ ...this.#route, closed: abandoning.signal });
    } catch (error) {
      if (!abandoning.signal.aborted) this.#failure ??= { error };
    }
    signal?.removeEventListener("abort", leave);
    this.#route.closed.removeEventListener("abort", abandon);
    clearTimeout(this.#expiry);
    this.#loseAll();
    await this.#allReturned();
    clearTimeout(patience);
    if (this.#failure && !this.#route.closed.aborted) throw this.#failure.error;
  }

  async #keepRenewing(route: Route): Promise<void> {
    for (;;) {
      const leaving = this.#isLeaving;
      const { leases, ended } = await this.#renew(route, leaving);
      if (leaving && leases.length === 0) return;
      if (ended) this.#leave();
      this.#follow(leases);
      if (this.#released.size > 0 || leaving !== this.#isLeaving) continue;
      await new Promise<void>((resolve) => {
        const timer = setTimeout(resolve, Math.min(this.#leaseMs / RENEWALS_PER_LEASE, LONGEST_RENEWAL_GAP_MS));
        this.#wake = (): void => {
          clearTimeout(timer);
          resolve();
        };
      });
    }
  }

  async #renew(route: Route, leaving: boolean): Promise<millrace.v1.RenewLeasesResponse> {
    const released = [...this.#released];
    const request = { ...addressOf(this.#log), ...this.#joining, released, leaving };
    let sentMs = 0;
    const response = await retrying(route, (address) => {
      sentMs = performance.now();
      return route.connections.call(address, GROUP_METHODS.renewLeases, request, this.#leaseMs);
    });
    for (const id of released) this.#released.delete(id);
    this.#log = { name: addressOf(this.#log).log, id: response.logId };
    this.#liveUntilMs = sentMs + this.#leaseMs;
    clearTimeout(this.#expiry);
    this.#expiry = setTimeout(() => this.#loseAll(), this.#liveUntilMs - performance.now());
    return response;
  }

  /** Makes the processors match the leases that the server has listed. */
  #follow(leases: readonly millrace.v1.ILogLease[]): void {
    const listed = new Set(leases.map(({ id }) => Number(id)));
    for (const { lease } of this.#running.values()) if (!listed.has(lease.lease)) lease.lose();
    for (const granted of leases) {
      const id = Number(granted.id);
      const running = this.#running.get(granted.shard!)?.lease;
      if (this.#released.has(id)) continue;
      if (!granted.handOver && !this.#isLeaving) {
        if (!running) this.#start(granted);
      } else if (running?.lease === id) running.handOver();
      else this.#released.add(id);
    }
  }

  #start(granted: millrace.v1.ILogLease): void {
    const { group, limit } = this.#options;
    const isLive = (): boolean => performance.now() < this.#liveUntilMs;
    const lease = new Lease<T>({ route: this.#route, log: this.#log, group, limit, isLive }, granted);
    const done = lease
      .run(this.#process)
      .catch((error: unknown) => {
        this.#failure ??= { error };
        this.#leave();
      })
      .then(() => {
        this.#running.delete(lease.id);
        this.#released.add(lease.lease);
        this.#wake();
      });
    this.#running.set(lease.id, { lease, done });
  }

  #leave(): void {
    this.#isLeaving = true;
    for (const { lease } of this.#running.values()) lease.handOver();
    this.#wake();
  }

  #loseAll(): void {
    for (const { lease } of this.#running.values()) lease.lose();
  }

  async #allReturned(): Promise<void> {
    await Promise.all(Array.from(this.#running.values(), ({ done }) => done));
  }
}

function newMemberName(): string {
  return `${hostname()}:${process.pid}:${randomBytes(4).toString("hex")}`;
}
