import { MillraceError } from "../../model/errors.js";
import type { AwsConnection } from "../aws/connection.js";
import type { ConnectContext, SourceConnection, SourcePartition } from "../kit/source-types.js";
import type { ShardPosition } from "./shard-position.js";
import { type Reading, readShard, type ShardChunks } from "./shard-reader.js";
import type { KinesisMessage } from "./source-options.js";
import { KinesisStream, type Shard, type StreamSummary } from "./stream.js";

/** Retention may be changed while the job runs. The account has only 20 of these calls a second. */
const DESCRIBE_EVERY_MS = 60_000;

export interface ReadPlan {
  readonly stream: string;
  readonly connection: AwsConnection;
  readonly start: "earliest" | "latest" | number;
  readonly pollEveryMs: number;
  readonly skipLost: boolean;
}

/** Knows a stream's shards, and where each of them starts. */
export class StreamReader implements SourceConnection<ShardPosition, KinesisMessage>, Reading {
  readonly stream: KinesisStream;
  readonly pollEveryMs: number;
  readonly untilMs: number | undefined;
  readonly signal: AbortSignal;
  readonly #plan: ReadPlan;
  readonly #warn: (message: string) => void;
  /** The latest of each shard that has been begun. */
  readonly #positions: Map<string, ShardPosition>;
  readonly #sinceMs: number | null;
  readonly #shards = new Map<string, Shard>();
  #summary: StreamSummary | undefined;
  #describedMs = Number.NEGATIVE_INFINITY;

  static async open(plan: ReadPlan, context: ConnectContext<ShardPosition>): Promise<StreamReader> {
    const nowMs = Date.now();
    return new StreamReader(await KinesisStream.open(plan.stream, plan.connection, "read"), plan, context, nowMs);
  }

  private constructor(stream: KinesisStream, plan: ReadPlan, context: ConnectContext<ShardPosition>, nowMs: number) {
    const { start } = plan;
    const [stored] = context.positions.values();
    this.stream = stream;
    this.pollEveryMs = plan.pollEveryMs;
    this.untilMs = context.bounded ? nowMs : undefined;
    this.signal = context.signal;
    this.#plan = plan;
    this.#warn = context.warn;
    this.#positions = new Map(context.positions);
    this.#sinceMs = stored ? stored.sinceMs : start === "earliest" ? null : start === "latest" ? nowMs : start;
    context.signal.addEventListener("abort", () => stream.close());
  }

  horizonMs(): number {
    return Date.now() - this.#summary!.retentionMs;
  }

  onTrimmed(finding: string): void {
    const hours = this.#summary!.retentionMs / 3_600_000;
    const problem = `${this.stream.label} keeps records for ${hours} hours, and ${finding}, so some may have expired unread`;
    if (this.#plan.skipLost) this.#warn(`${problem}; going on without them`);
    else
      throw new MillraceError(
        "FIX_INPUT",
        `${problem}; to go on without them, run once with \`skipLost\`, and lengthen the stream's retention`,
      );
  }

  /** A merge can join any two shards, so parents come first only if one worker reads them all. */
  async partitions(): Promise<SourcePartition[]> {
    if (performance.now() - this.#describedMs >= DESCRIBE_EVERY_MS) await this.#describe();
    for (const shard of await this.stream.shards()) this.#shards.set(shard.id, shard);
    const names = new Set([...this.#shards.keys(), ...this.#positions.keys()]);
    // A shard that has expired is named all the same. If it was not read to its end, `read` says so.
    return [...names].sort().map((name) => ({ name, share: 0, parents: this.#shards.get(name)?.parents ?? [] }));
  }

  async *read(id: string, stored: ShardPosition | undefined): ShardChunks {
    const shard = this.#shards.get(id);
    if (!shard) return this.onTrimmed(`${id} is gone although it was not read to its end`);
    const start = stored ?? this.#startOf(shard);
    // Stored at once, so that a crash cannot move "latest" on.
    if (!stored) yield { position: start };
    for await (const chunk of readShard(this, shard, start)) {
      if (chunk.position) this.#positions.set(id, chunk.position);
      yield chunk;
    }
  }

  async hasMore(id: string, stored: ShardPosition | undefined): Promise<boolean> {
    const shard = this.#shards.get(id);
    if (!shard) return false;
    const start = { ...(stored ?? this.#startOf(shard)), readToMs: null };
    for await (const { messages } of readShard(this, shard, start)) {
      if (messages?.length) return true;
    }
    return false;
  }

  close(): void {
    this.stream.close();
  }

  /** A child's records all arrived after its parents were closed. */
  #startOf({ parents }: Shard): ShardPosition {
    const streamCreatedMs = this.#summary!.createdMs;
    const inherited = parents.flatMap((id) => this.#positions.get(id)?.readToMs ?? []);
    const sinceMs = this.#sinceMs;
    const wantedMs = sinceMs === null ? null : Math.max(sinceMs, streamCreatedMs);
    return { streamCreatedMs, sinceMs, last: null, readToMs: inherited.length > 0 ? Math.max(...inherited) : wantedMs };
  }

  async #describe(): Promise<void> {
    const summary = await this.stream.describe();
    if ([...this.#positions.values()].some(({ streamCreatedMs }) => streamCreatedMs !== summary.createdMs)) {
      const problem = `${this.stream.label} is not the one that this job has read: it has been made again, or is in another account or region`;
      throw new MillraceError(
        "USE_OTHER_STATE",
        `${problem}; give the source a new name and drop the old one, or use a new state folder`,
      );
    }
    this.#summary = summary;
    this.#describedMs = performance.now();
  }
}
