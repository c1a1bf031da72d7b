import { MillraceError } from "../../model/errors.js";
import {
  LEFT_UNWRITTEN,
  type SealedBatch,
  type SinkBacklog,
  type SinkContext,
  type SinkStamp,
  type SinkWriter,
} from "../../model/sink.js";
import { Attempts } from "./sink-attempts.js";
import type { FrameEncoder } from "./sink-batch.js";
import { BatchCutter, type WholeBatch } from "./sink-cutter.js";
import type { Batch, BatchLimits, BatchSinkPlan, Destination } from "./sink-destination.js";
import { BatchIds, NO_PIECE, type PiecePosition } from "./sink-ids.js";
import { Refusals } from "./sink-refusals.js";

/** How long `open` waits for the first answer, so that most mistakes are told before anything is committed. */
const FIRST_ANSWER_MS = 1000;

export async function openBatchWriter<T, Prepared>(
  plan: BatchSinkPlan<T, Prepared>,
  limits: BatchLimits,
  encoder: FrameEncoder<T>,
  context: SinkContext,
): Promise<SinkWriter<T>> {
  const { name, warn, restoration } = context;
  const ids = new BatchIds(context);
  const committed = (context.stored?.committed ?? NO_PIECE) as PiecePosition;
  const destination = await plan.open({ name: ids.firstName, warn, writerId: ids.writerId });
  const writer = new BatchWriter(destination, new BatchCutter(encoder, ids, limits, committed), ids, limits, context);
  try {
    if (restoration && restoration.outputs !== "new" && !destination.lastBatchId) {
      const sink = `the sink ${JSON.stringify(name)}`;
      if (plan.atLeastOnce) warn(`${sink} sends again, under new ids, whatever it sent after the backup was taken`);
      else {
        const problem = `${sink} cannot tell whether its destination is ahead of the restored state`;
        throw new MillraceError("FIX_OUTPUT", `${problem}. Give it \`lastBatchId\`, or restore with --new-outputs`);
      }
    }
    await writer.reach();
    return writer;
  } catch (error) {
    await writer.close();
    throw error;
  }
}

/** Offers whole batches to a destination, in order, until it has each. */
class BatchWriter<T, Prepared> implements SinkWriter<T> {
  ready: Promise<void> | undefined;
  readonly #destination: Destination<Prepared>;
  readonly #cutter: BatchCutter<T>;
  readonly #ids: BatchIds;
  readonly #parallelism: number;
  readonly #context: SinkContext;
  readonly #attempts: Attempts;
  /** What the destination said that it has. Undefined after a failure, which may have come after its commit. */
  #lastId: number | undefined;
  #isPressed = false;
  #isHurried = false;
  #wake: (() => void) | undefined;

  constructor(
    destination: Destination<Prepared>,
    cutter: BatchCutter<T>,
    ids: BatchIds,
    { parallelism }: BatchLimits,
    context: SinkContext,
  ) {
    this.#destination = destination;
    this.#cutter = cutter;
    this.#ids = ids;
    this.#parallelism = parallelism;
    this.#context = context;
    this.#attempts = new Attempts(context);
    this.#attempts.signal.addEventListener("abort", () => this.#wake?.());
  }

  get position(): PiecePosition {
    return this.#cutter.position;
  }

  get openBytes(): number {
    return this.#cutter.openBytes;
  }

  get isBatchFull(): boolean {
    return this.#cutter.isFull;
  }

  /** Resolves when the destination has answered, or else has been left to `ready`. */
  async reach(): Promise<void> {
    const wake = (): void => this.#wake?.();
    const reached = this.#attempts.run("reach its destination", () => this.#connect(), wake);
    await Promise.race([reached, this.#rest(FIRST_ANSWER_MS)]).finally(wake);
    if (this.#lastId === undefined) this.ready = reached;
  }

  add(value: T, key: string, stamp: SinkStamp): void {
    this.#cutter.add(value, key, stamp);
  }

  addEncoded(frame: Uint8Array): void {
    this.#cutter.addFrame(frame);
  }

  seal(): Uint8Array | undefined {
    return this.#cutter.seal();
  }

  async write(pieces: readonly SealedBatch[], backlog: SinkBacklog): Promise<void> {
    let given = 0;
    const take = (): SealedBatch | undefined => pieces[given++] ?? backlog.take();
    let underWay = 0;
    let hasFailed = false;
    let committed = this.ready ?? Promise.resolve();
    try {
      while (!hasFailed) {
        const isFree = underWay < this.#parallelism;
        const batch = isFree ? this.#cutter.next(take, !this.#isPressed && !this.#isHurried) : undefined;
        if (batch) {
          underWay++;
          committed = this.#deliver(batch, committed).then(() => {
            backlog.acknowledge(batch.pieces);
            underWay--;
          });
          const onFailure = (): boolean => (hasFailed = true);
          void committed.catch(onFailure).then(() => this.#wake?.());
        } else if (underWay === 0 && !this.#cutter.isGathering) break;
        else if (this.#attempts.signal.aborted) throw LEFT_UNWRITTEN;
        else await this.#rest(isFree ? this.#cutter.lingerMs : undefined);
      }
    } finally {
      await committed.catch((error: unknown) => {
        if (error === LEFT_UNWRITTEN) this.#warnOfUnwritten();
        throw error;
      });
    }
  }

  nudge(isPressed: boolean): void {
    this.#isPressed = isPressed;
    this.#wake?.();
  }

  hurry(): void {
    this.#isHurried = true;
    this.#attempts.hurry();
    this.#wake?.();
  }

  async close(): Promise<void> {
    this.#attempts.abandon();
    await this.#destination.close?.();
  }

  /** Resolves at the next news, or after `limitMs` at the latest. */
  #rest(limitMs: number | undefined): Promise<void> {
    return new Promise((resolve) => {
      const timeout = limitMs === undefined ? undefined : setTimeout(resolve, Math.max(1, Math.min(limitMs, 2 ** 30)));
      this.#wake = (): void => {
        clearTimeout(timeout);
        resolve();
      };
    });
  }

  async #connect(): Promise<void> {
    const { signal } = this.#attempts;
    await this.#destination.connect?.(signal);
    this.#lastId = this.#destination.lastBatchId ? this.#ids.checked(await this.#destination.lastBatchId(signal)) : 0;
  }

  async #deliver(whole: WholeBatch, earlier: Promise<void>): Promise<void> {
    const { id, timeMs, content } = whole;
    const { signal } = this.#attempts;
    const destination = this.#destination;
    const prepare = async (): Promise<Prepared> => destination.prepare!({ id, timeMs, content, signal });
    const needsPreparing = destination.prepare && id > (this.#lastId ?? 0);
    const preparing = needsPreparing ? this.#attempts.run(`process batch ${id}`, prepare) : undefined;
    preparing?.catch(() => {});
    await earlier;
    const prepared = (await preparing) as Prepared;

    const refusals = new Refusals(this.#context, whole);
    const refuse: Batch["refuse"] = (records) => refusals.add(records);
    const isCommitted: Batch["isCommitted"] = (lastId) => this.#ids.checked(lastId) >= id;
    this.#ids.offer(id);
    await this.#attempts.run(`commit batch ${id}`, async () => {
      try {
        if (this.#lastId === undefined) await this.#connect();
        if (id <= this.#lastId!) return;
        const batch = { id, timeMs, content, signal, refused: refusals.indexes, refuse, isCommitted };
        await destination.commit(batch, prepared);
      } catch (error) {
        this.#lastId = undefined;
        throw error;
      } finally {
        await refusals.settled;
      }
    });
    this.#ids.confirm(id);
  }

  #warnOfUnwritten(): void {
    const sink = JSON.stringify(this.#context.name);
    this.#context.warn(`some output has not reached the destination of the sink ${sink}; the next run writes it`);
  }
}
