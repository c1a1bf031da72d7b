import type { Client, Sender } from "millrace/client";
import type { Charge, Receipt } from "./pipeline.js";

const ACCOUNTS = 100;
const TICK_MS = 10;
const CHARGES_PER_TICK = 20;

export interface LedgerOptions<R> {
  readonly tickMs?: number;
  /** Throws if a receipt is wrong in some further way. */
  check?(receipt: R): void;
}

/** Sends charges at a steady rate, and checks each receipt that comes back. */
export class Ledger<R extends Receipt = Receipt> {
  sent = 0;
  /** Every charge before this one has its receipt. */
  settled = 0;
  /** Set at the first receipt that is wrong, or when the client gives up. */
  failure: Error | undefined;
  readonly #client: Client;
  readonly #sender: Sender<Charge>;
  readonly #ticker: NodeJS.Timeout;
  /** The charges past `settled` that have their receipt. */
  readonly #early = new Set<number>();
  readonly #counts = new Map<string, number>();

  constructor(client: Client, { tickMs = TICK_MS, check }: LedgerOptions<R> = {}) {
    this.#client = client;
    this.#sender = client.sender();
    this.#ticker = setInterval(() => this.#sendSome(), tickMs);
    this.#readReceipts(check).catch((error: Error) => {
      this.failure ??= error;
    });
  }

  /** Resolves once every charge so far is acknowledged. */
  async stopSending(): Promise<void> {
    clearInterval(this.#ticker);
    await this.#sender.close();
  }

  /** Precondition: all that was sent is settled. Throws unless each account's stored count is what was sent. */
  async checkState(): Promise<void> {
    let total = 0;
    for await (const { key, value } of this.#client.list<number>({ stage: "count" })) {
      if (value !== this.#counts.get(key)) throw new Error(`${key} holds ${value}, not ${this.#counts.get(key)}`);
      total += value;
    }
    if (total !== this.sent) throw new Error(`${this.sent} charges were acknowledged, and ${total} are counted`);
  }

  close(): void {
    clearInterval(this.#ticker);
    this.#client.close();
  }

  #sendSome(): void {
    const send = (serial: number): boolean =>
      this.#sender.add({ value: { serial, account: accountOf(serial) }, id: `c${serial}` });
    try {
      for (let n = 0; n < CHARGES_PER_TICK; n++) send(this.sent++);
      // An old charge once more, as from a producer that has itself crashed.
      send(this.sent >> 1);
    } catch (error) {
      this.failure ??= error as Error;
    }
  }

  async #readReceipts(check: LedgerOptions<R>["check"]): Promise<void> {
    for await (const { value } of this.#client.subscribe<R>()) {
      const { serial, account, count } = value;
      if (serial < this.settled || this.#early.has(serial)) throw new Error(`charge ${serial} was counted twice`);
      const expected = (this.#counts.get(account) ?? 0) + 1;
      if (account !== accountOf(serial) || count !== expected) {
        throw new Error(`expected count ${expected} of ${accountOf(serial)}, not ${JSON.stringify(value)}`);
      }
      if (serial !== (count - 1) * ACCOUNTS + (serial % ACCOUNTS)) throw new Error(`charge ${serial} is out of order`);
      check?.(value);
      this.#counts.set(account, count);
      this.#early.add(serial);
      while (this.#early.delete(this.settled)) this.settled++;
    }
  }
}

function accountOf(serial: number): string {
  return `account-${serial % ACCOUNTS}`;
}
