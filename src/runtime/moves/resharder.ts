import { MillraceError, messageOf } from "../../model/errors.js";
import { type MoveRequest, type ShardControl, type ShardMap, shardMap } from "../../rpc/shards/control.js";
import type { StateFolder } from "../state-folder.js";
import type { ShardBounds } from "../undertaking.js";
import type { Crew } from "./crew.js";

/** Makes the moves of a running job, one at a time. It is in the process that holds the state folder. */
export class Resharder implements ShardControl {
  /** Rejects when a move has failed past the point at which it could be undone, so that the job must end. */
  readonly failed: Promise<never>;
  /** By shard, why autoscaling leaves it behind. */
  notes: ReadonlyMap<string, string> = new Map();
  readonly #folder: StateFolder;
  readonly #bounds: ShardBounds | undefined;
  readonly #tell: (message: string) => void;
  readonly #ending = new AbortController();
  readonly #opened: Promise<void>;
  #crew: Crew | undefined;
  #current: { readonly ended: Promise<unknown>; words?: string; parents?: readonly string[] } | undefined;
  #open = (): void => {};
  #fail = (_: unknown): void => {};

  constructor(folder: StateFolder, bounds: ShardBounds | undefined, tell: (message: string) => void) {
    this.#folder = folder;
    this.#bounds = bounds;
    this.#tell = tell;
    this.#opened = new Promise((resolve) => {
      this.#open = resolve;
    });
    this.failed = new Promise((_, reject) => {
      this.#fail = reject;
    });
    this.failed.catch(() => {}); // The run hears of it, unless it has ended.
  }

  get isMoving(): boolean {
    return this.#current !== undefined;
  }

  get isClosed(): boolean {
    return this.#ending.signal.aborted;
  }

  /** The shards run, so moves may begin. A node that was started by hand has no crew. */
  open(crew: Crew | undefined): void {
    this.#crew = crew;
    this.#open();
  }

  /** Undoes the move that is under way, or finishes it if it is decided. No other begins. */
  async close(): Promise<void> {
    this.#ending.abort(new Error("the job is stopping"));
    this.#open();
    await this.#current?.ended;
  }

  async list(): Promise<ShardMap> {
    await this.#opened;
    const { parents, words } = this.#current ?? {};
    const { sharding, shards } = this.#folder.manifest;
    return shardMap(sharding, (shard) => ({
      pid: this.#crew ? (this.#crew.pidOf(shard) ?? 0) : shards.includes(shard) ? process.pid : 0,
      note: parents?.includes(shard) ? `moving ${words}` : (this.notes.get(shard) ?? ""),
    }));
  }

  /** `reason` is for the job's log. */
  async move(request: MoveRequest, reason?: string): Promise<ShardMap> {
    await this.#opened;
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
    const [{ handStartedRefusal, planMove }, { moveInFolder }, { describeMove }, { rolesIn }] = await Promise.all([
      import("./plan-move.js"),
      import("./move-in-folder.js"),
      import("./move-record.js"),
      import("../../reshard/move.js"),
    ]);
    const crew = this.#crew;
    if (!crew) throw handStartedRefusal();
    await this.#folder.begin();
    const move = planMove(request, this.#folder.manifest, this.#bounds);
    if (!move) return;
    crew.check(move);
    const words = describeMove(move);
    Object.assign(this.#current!, { words, parents: rolesIn(move).parents });
    const undone = await moveInFolder(move, this.#folder, crew, this.#ending.signal).catch((error: unknown) => {
      this.#fail(error);
      throw error;
    });
    if (!undone) return this.#tell(`moved ${words}${reason === undefined ? "" : `: ${reason}`}`);
    const { cause } = undone;
    if (MillraceError.is(cause) && cause.code === "FIX_USAGE") throw cause;
    throw notNow(`the move of ${words} was not made, and the shards are as they were: ${messageOf(cause)}`, cause);
  }
}

function notNow(message: string, cause?: unknown): MillraceError {
  return new MillraceError("STOP_OTHER_RUN", message, { cause });
}
