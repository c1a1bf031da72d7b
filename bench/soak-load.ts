import type { Client, Sender } from "millrace/client";
import { waitUntil } from "../scripts/faults/processes.js";
import { type Finding, QUIET_MS, type Use, WINDOW_MS } from "./pipelines/soak.js";

export const RECORDS_PER_S = 1000;
const TICK_MS = 50;
/** Records go round the lanes, and each lane has one key after another. */
const LANES = 2000;
const USES_PER_KEY = 5;
export const KEYS_PER_S = RECORDS_PER_S / USES_PER_KEY;
/** How far back a record that is sent again lies. Within both horizons of the pipeline. */
const REPEAT_DISTANCE = 10 * RECORDS_PER_S;
const OVERDUE_MS = 60_000;

/** Feeds pipelines/soak.ts at a steady rate, whatever becomes of it, and checks every result against a plain model. */
export class SoakLoad {
  sent = 0;
  results = 0;
  /** Set at the first result that is wrong, or when the client gives up. */
  #failure: Error | undefined;
  readonly #client: Client;
  readonly #sender: Sender<Use>;
  readonly #ticker: NodeJS.Timeout;
  readonly #startMs = Date.now();
  /** The results that are still to come, as they would be if no more were sent. */
  readonly #expected = new Map<string, Finding>();
  /** What each lane's key will say when it dies. */
  readonly #deaths: Finding[] = [];

  constructor(client: Client, onResult: (finding: Finding) => void) {
    const fail = (error: Error): void => {
      this.#failure ??= error;
    };
    this.#client = client;
    this.#sender = client.sender();
    this.#ticker = setInterval(() => this.#sendWhatIsDue().catch(fail), TICK_MS);
    this.#checkResults(onResult).catch(fail);
  }

  /** Throws if a result has been wrong, or is missing. */
  check(): void {
    if (this.#failure) throw this.#failure;
    const [oldest] = this.#expected.values();
    if (oldest && oldest.at < Date.now() - OVERDUE_MS) throw new Error(`${JSON.stringify(oldest)} has not come`);
  }

  /** Ends event time. Throws unless every result then comes, and no key is left with state. */
  async finish(): Promise<void> {
    clearInterval(this.#ticker);
    this.#sender.watermark(Date.now() + QUIET_MS + WINDOW_MS);
    await this.#sender.close();
    await waitUntil("the last results", () => !!this.#failure || this.#expected.size === 0);
    if (this.#failure) throw this.#failure;
    for (const stage of ["life", "windows"]) {
      for await (const { key } of this.#client.list({ stage })) throw new Error(`"${stage}" still holds ${key}`);
    }
  }

  close(): void {
    clearInterval(this.#ticker);
    this.#client.close();
  }

  async #sendWhatIsDue(): Promise<void> {
    const nowMs = Date.now();
    for (let use = this.#use(this.sent); use.ts < nowMs; use = this.#use(++this.sent)) {
      this.#sender.add({ value: use, id: `use-${use.serial}` });
      this.#expect(use);
    }
    if (this.sent > REPEAT_DISTANCE) {
      // The source drops the first by its id, and the dedup stage the second.
      const old = this.#use(this.sent - REPEAT_DISTANCE);
      for (const id of [`use-${old.serial}`, `again-${this.sent}`]) this.#sender.add({ value: old, id });
    }
    this.#sender.watermark(nowMs);
  }

  #use(serial: number): Use {
    const lane = serial % LANES;
    // The lanes are staggered, so that keys are born and die at an even rate.
    const generation = Math.floor((Math.floor(serial / LANES) + lane) / USES_PER_KEY);
    const ts = this.#startMs + Math.floor((1000 * serial) / RECORDS_PER_S);
    return { serial, key: `key-${lane}-${generation}`, ts, amount: serial % 97 };
  }

  #expect({ serial, key, ts, amount }: Use): void {
    const add = (kind: Finding["kind"], at: number, before: Finding | undefined): Finding => {
      const finding = { kind, key, at, count: (before?.count ?? 0) + 1, sum: (before?.sum ?? 0) + amount };
      this.#expected.set(nameOf(finding), finding);
      return finding;
    };
    const lane = serial % LANES;
    const life = this.#deaths[lane]?.key === key ? this.#deaths[lane] : undefined;
    if (life) this.#expected.delete(nameOf(life));
    add("use", ts, life);
    this.#deaths[lane] = add("death", ts + QUIET_MS, life);
    const end = ts - (ts % WINDOW_MS) + WINDOW_MS;
    add("window", end, this.#expected.get(nameOf({ kind: "window", key, at: end })));
  }

  async #checkResults(onResult: (finding: Finding) => void): Promise<void> {
    for await (const { values } of this.#client.subscribe<Finding>().batches()) {
      for (const finding of values) {
        const name = nameOf(finding);
        const expected = this.#expected.get(name);
        if (expected?.count !== finding.count || expected.sum !== finding.sum) {
          throw new Error(`got ${JSON.stringify(finding)}, and expected ${JSON.stringify(expected) ?? "none"}`);
        }
        this.#expected.delete(name);
        this.results++;
        onResult(finding);
      }
    }
  }
}

function nameOf({ kind, key, at }: Pick<Finding, "kind" | "key" | "at">): string {
  return `${kind} ${key} ${at}`;
}
