import type { DeadLetter } from "../model/computation.js";
import { MillraceError } from "../model/errors.js";
import { LEFT_UNWRITTEN, type RefusedRecord } from "../model/sink.js";
import { DEAD_LETTERS_OUTPUT } from "../model/topology.js";
import { copyValue } from "../state/codec/plain-data.js";
import type { Progress } from "../watermark/progress.js";
import { show } from "./handler-error.js";
import type { Host } from "./host.js";
import type { Outbox } from "./outbox.js";
import type { StageOutputs } from "./stage-outputs.js";
import { Stamp } from "./stamp.js";
import type { Turn } from "./turn.js";

/** One call of `SinkContext.setAside`. */
interface Request {
  readonly records: readonly RefusedRecord[];
  remember(): void;
  resolve(): void;
  reject(reason: unknown): void;
}

/** A sink's only output: the records that its destination refuses while they are being written. */
export class SinkLetters {
  readonly #sink: string;
  readonly #host: Host;
  readonly #outbox: Outbox;
  readonly #progress: Progress;
  readonly #outputs: StageOutputs;
  readonly #stamp = new Stamp();
  #waiting: Request[] = [];
  /** Those whose records are in a turn that has not been committed. */
  readonly #emitted = new Set<Request>();
  #isAbandoned = false;
  /** The output's progress once the batches before `until` are written, since any of them may be refused. */
  #held: { readonly progress: Progress; readonly until: number } | undefined;

  constructor(host: Host, sink: string, outbox: Outbox, outputs: StageOutputs) {
    this.#sink = sink;
    this.#host = host;
    this.#outbox = outbox;
    this.#progress = outputs.progress;
    this.#outputs = outputs;
    this.#stamp.partition = sink;
  }

  readonly add = (refused: readonly RefusedRecord[], remember: () => void): Promise<void> => {
    if (!this.#outputs.named(DEAD_LETTERS_OUTPUT).emit) throw this.#unread(refused[0]!);
    if (this.#isAbandoned) return Promise.reject(LEFT_UNWRITTEN);
    const records = copyValue(refused);
    this.#host.wake();
    return new Promise((resolve, reject) => this.#waiting.push({ records, remember, resolve, reject }));
  };

  /** Adds what is waiting to the turn. That is at most one of the sink's batches. */
  emit(): void {
    if (this.#waiting.length === 0) return;
    const output = this.#outputs.named(DEAD_LETTERS_OUTPUT);
    const stamp = this.#stamp;
    for (const request of this.#waiting.splice(0)) {
      this.#emitted.add(request);
      for (const { key, timestamp, value, error } of request.records) {
        stamp.timestamp = timestamp;
        stamp.due = Math.max(timestamp, this.#progress.watermark);
        stamp.position = output.count++;
        const letter: DeadLetter<unknown> = { stage: this.#sink, key, timestamp, value, error };
        if (output.samplesWanted > 0) this.#outputs.sample(output, key, letter, timestamp);
        output.emit!(key, letter, stamp);
      }
      this.#host.budget.spent += request.records.length;
      request.remember();
    }
  }

  /** Moves the output's progress after `input`, which holds for all that follows the batches before `until`. */
  follow(input: Progress, until: number): void {
    const { acknowledged } = this.#outbox;
    const latest = { progress: { ...input }, until };
    const held = until <= acknowledged ? latest : (this.#held ?? latest);
    const isReached = held.until <= acknowledged;
    if (isReached) {
      this.#progress.watermark = Math.max(this.#progress.watermark, held.progress.watermark);
      this.#progress.highest = Math.max(this.#progress.highest, held.progress.highest);
    }
    this.#held = isReached ? latest : held;
    this.#progress.idle = input.idle && until <= acknowledged;
  }

  seal(turn: Turn): void {
    for (const request of this.#emitted) {
      turn.afterCommit.push(() => {
        this.#emitted.delete(request);
        request.resolve();
      });
    }
  }

  /** A shard that is stopping may take no further turn. What was emitted is remembered if its turn is committed. */
  abandon(): void {
    this.#isAbandoned = true;
    for (const request of [...this.#waiting, ...this.#emitted]) request.reject(LEFT_UNWRITTEN);
    this.#waiting = [];
  }

  #unread({ key, value, error }: RefusedRecord): MillraceError {
    const record = `${key === "" ? "" : `key ${JSON.stringify(key)}, `}record ${show(value)}`;
    const wayOut =
      "Let the destination take it, or read the .deadLetters that write() returns (aggregate has --rejects FILE); then run the job again";
    const problem = `the destination of the sink ${JSON.stringify(this.#sink)} refused ${record}: ${error}`;
    return new MillraceError("FIX_OUTPUT", `${problem}. ${wayOut}`);
  }
}
