import { deferred } from "../../model/deferred.js";
import { MillraceError, messageOf } from "../../model/errors.js";
import type { Move } from "../../reshard/move.js";
import { type MoveRequest, type ShardControl, type ShardMap, shardMap } from "../../rpc/shards/control.js";
import type { Manifest } from "../folder/manifest.js";
import type { ShardBounds } from "../undertaking.js";

/** Why a move was not made. The job is as it was. */
export interface Undone {
  readonly cause: unknown;
}

/** Where a running job's moves are made: in its state folder, or in a cluster's database. */
export interface Mover {
  manifest(): Manifest;
  /** 0 unless it runs on this machine. */
  pidOf(shard: string): number;
  /** Throws if the job cannot move now. */
  prepare(): Promise<void>;
  /** Throws if there is no room for the move's children. */
  check?(move: Move): void;
  /** Undoes the move if it fails or `signal` aborts before the decision. If this throws, the job cannot go on. */
  make(move: Move, signal: AbortSignal): Promise<Undone | undefined>;
}

/** Makes the moves of a running job, one at a time. */
export class Resharder implements ShardControl {
  readonly #failure = deferred<never>();
  /** Rejects when a move has failed past the point at which it could be undone, so that the job must end. */
  readonly failed = this.#failure.promise;
  /** By shard, why autoscaling leaves it behind. */
  notes: ReadonlyMap<string, string> = new Map();
  readonly #bounds: ShardBounds | undefined;
  readonly #tell: (message: string) => void;
  readonly #ending = new AbortController();
  readonly #opened = deferred();
  #mover: Mover | undefined;
  #current: { readonly ended: Promise<unknown>; words?: string; parents?: readonly string[] } | undefined;

  constructor(bounds: ShardBounds | undefined, tell: (message: string) => void) {
    this.#bounds = bounds;
    this.#tell = tell;
    this.failed.catch(() => {}); // The run hears of it, unless it has ended.
  }

  get isMoving(): boolean {
    return this.#current !== undefined;
  }

  get isClosed(): boolean {
    return this.#ending.signal.aborted;
  }

  /** The shards run, so moves may begin. */
  open(mover: Mover): void {
    this.#mover = mover;
    this.#opened.resolve();
  }

  /** Undoes the move that is under way, or finishes it if it is decided. No other begins. */
  async close(): Promise<void> {
    this.#ending.abort(new Error("the job is stopping"));
    this.#opened.resolve();
    await this.#current?.ended;
  }

  async list(): Promise<ShardMap> {
    await this.#opened.promise;
    const mover = this.#mover;
    if (!mover) throw notNow("the job is stopping");
    const { parents, words } = this.#current ?? {};
    return shardMap(mover.manifest().sharding, (shard) => ({
      pid: mover.pidOf(shard),
      note: parents?.includes(shard) ? `moving ${words}` : (this.notes.get(shard) ?? ""),
    }));
  }

  /** `reason` is for the job's log. */
  async move(request: MoveRequest, reason?: string): Promise<ShardMap> {
    await this.#opened.promise;
    if (this.isClosed) throw notNow("the job is stopping");
    if (this.#current) {
      throw notNow(`a job makes one move at a time, and it is moving ${this.#current.words ?? "shards"}; try again`);
    }
    const making = this.#make(request, reason).finally(() => {
      this.#current = undefined;
    });
    this.#current = { ended: making.catch(() => {}) };
    await making;
    return this.list();
  }

  async #make(request: MoveRequest, reason: string | undefined): Promise<void> {
    const [{ planMove }, { describeMove }, { rolesIn }] = await Promise.all([
      import("./plan-move.js"),
      import("./move-record.js"),
      import("../../reshard/move.js"),
    ]);
    const mover = this.#mover!;
    await mover.prepare();
    const move = planMove(request, mover.manifest(), this.#bounds);
    if (!move) return;
    mover.check?.(move);
    const words = describeMove(move);
    Object.assign(this.#current!, { words, parents: rolesIn(move).parents });
    const undone = await mover.make(move, this.#ending.signal).catch((error: unknown) => {
      this.#failure.reject(error);
      throw error;
    });
    if (!undone) return this.#tell(`moved ${words}${reason === undefined ? "" : `: ${reason}`}`);
    const { cause } = undone;
    if (MillraceError.is(cause) && cause.code === "FIX_USAGE") throw cause;
    throw notNow(`the move of ${words} was not made, and the shards are as they were: ${messageOf(cause)}`, cause);
  }
}

export function notNow(message: string, cause?: unknown): MillraceError {
  return new MillraceError("STOP_OTHER_RUN", message, { cause });
}
