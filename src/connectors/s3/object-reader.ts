import { setTimeout as sleep } from "node:timers/promises";
import type { Decoded, Decoder } from "../../formats/input/decoder.js";
import { FieldCensus } from "../../formats/input/field-census.js";
import { MillraceError } from "../../model/errors.js";
import type { SourceContext } from "../../model/source.js";
import type { AwsConnection } from "../aws/connection.js";
import { recordsOf } from "../file-source/records.js";
import { Outages } from "../kit/outages.js";
import type { Records } from "../kit/source-batch.js";
import type { OwnChunk } from "../kit/source-prefetch.js";
import type { ConnectContext, SourceConnection, SourcePartition } from "../kit/source-types.js";
import { type ListedObject, S3Bucket } from "./bucket.js";
import { type ObjectMark, ObjectText, startOf } from "./object-text.js";
import { type Selection, select } from "./selection.js";
import { listPages, once, type Retry } from "./transfer.js";

/** Small objects are mostly latency, so the next few are fetched meanwhile. */
const AHEAD = { objects: 8, bytes: 8 << 20 };

/** The objects that are finished are in the shard's state, where they may outnumber memory: each URL's ETag. */
export interface S3Position {
  readonly unfinished: ObjectMark | null;
  /** The last key that was finished. */
  readonly after: string | null;
}

export interface ReadPlan<T> {
  readonly urls: readonly string[];
  readonly connection: AwsConnection;
  readonly decoder: Decoder<T>;
  readonly hasEventTime: boolean;
  /** The input is complete, so there should be some. */
  readonly isComplete: boolean;
  readonly listEveryMs: number;
  readonly ascending: boolean;
}

type Shard = Pick<SourceContext, "state" | "warn" | "noteTrouble">;
type Chunks = AsyncGenerator<OwnChunk<S3Position>>;

const START: S3Position = { unfinished: null, after: null };

/** Reads each URL as one partition: the objects that a listing shows to be new, in the order of their keys. */
export class ObjectReader<T> implements SourceConnection<S3Position> {
  readonly #selections: readonly Selection[];
  readonly #retry: Retry;
  /** Objects that have been read to their ends, until the engine takes their last chunks. */
  readonly #finishing = new Map<string, string>();
  /** For each URL whose listing has failed half-way, the key to go on after. */
  readonly #listedTo = new Map<string, string>();
  readonly #unproven: Set<string>;

  static async open<T>(plan: ReadPlan<T>, shard: Shard, context: ConnectContext<S3Position>): Promise<ObjectReader<T>> {
    const buckets = new Map<string, S3Bucket>();
    for (const { bucket } of plan.urls.map(select)) {
      if (!buckets.has(bucket)) buckets.set(bucket, await S3Bucket.open(bucket, plan.connection));
    }
    return new ObjectReader(plan, shard, context, buckets);
  }

  private constructor(
    private readonly plan: ReadPlan<T>,
    private readonly shard: Shard,
    private readonly context: ConnectContext<S3Position>,
    private readonly buckets: ReadonlyMap<string, S3Bucket>,
  ) {
    const outages = new Outages({ name: plan.urls.join(", ") }, context.signal, shard);
    this.#retry = (attempt) => outages.outlast(attempt);
    this.#selections = plan.urls.map(select);
    this.#unproven = new Set(plan.urls.filter((url) => !context.positions.has(url)));
    context.signal.addEventListener("abort", () => this.close());
  }

  /** A URL that is wrong fails here, before anything is stored. */
  async partitions(): Promise<SourcePartition[]> {
    for (const { url, bucket, prefix, has } of this.#selections) {
      let isEmpty = this.#unproven.has(url);
      for await (const { objects } of isEmpty ? listPages(this.buckets.get(bucket)!, { prefix }, once) : []) {
        isEmpty = this.plan.isComplete && !objects.some(({ key }) => has(key));
        if (!isEmpty) break;
      }
      if (isEmpty) throw new MillraceError("FIX_INPUT", `there is no object at or under ${url}`);
    }
    return this.plan.urls.map((name) => ({ name, share: 0 }));
  }

  async *read(url: string, start = START, signal: AbortSignal): Chunks {
    const selection = this.#selections.find((candidate) => candidate.url === url)!;
    const census = this.#unproven.has(url) ? new FieldCensus(this.plan.decoder.paths) : undefined;
    const lane = { selection, position: start, census };
    if (start.unfinished) yield* this.#readObjects(lane, [start.unfinished]);
    for (;;) {
      const startMs = performance.now();
      for await (const objects of this.#unread(selection, lane.position)) {
        if (objects.length > 0) yield* this.#readObjects(lane, objects.map(startOf));
      }
      this.#checkCensus(lane, url);
      if (this.context.bounded) return;
      yield { caughtUp: true };
      await sleep(Math.max(0, startMs + this.plan.listEveryMs - performance.now()), undefined, { signal });
    }
  }

  async hasMore(url: string, position = START): Promise<boolean> {
    const selection = this.#selections.find((candidate) => candidate.url === url)!;
    for await (const objects of this.#unread(selection, position)) if (objects.length > 0) return true;
    return false;
  }

  close(): void {
    for (const bucket of this.buckets.values()) bucket.close();
  }

  /** One listing, a page at a time. A failure is let through, so that the partition does not pass for idle. */
  async *#unread(selection: Selection, position: S3Position): AsyncGenerator<ListedObject[]> {
    const { url, prefix } = selection;
    const bucket = this.buckets.get(selection.bucket)!;
    const after = this.#listedTo.get(url) ?? (this.plan.ascending ? (position.after ?? undefined) : undefined);
    for await (const { objects } of listPages(bucket, { prefix, after }, once)) {
      yield objects.filter((object) => this.#ownerOf(bucket, object.key) === selection && this.#isNew(bucket, object));
      if (objects.length > 0) this.#listedTo.set(url, objects.at(-1)!.key);
    }
    this.#listedTo.delete(url);
  }

  /** An object that several URLs mean is read once, by the one that has begun it or else by the first. */
  #ownerOf({ name }: S3Bucket, key: string): Selection | undefined {
    const owners = this.#selections.filter((selection) => selection.bucket === name && selection.has(key));
    return owners.find(({ url }) => this.context.positions.get(url)?.unfinished?.key === key) ?? owners[0];
  }

  #isNew(bucket: S3Bucket, { key, etag }: ListedObject): boolean {
    const url = bucket.url(key);
    const read = this.#finishing.get(url) ?? this.shard.state.get(url);
    if (read === undefined || read === etag) return read === undefined;
    const wayOut = "put new data under new keys, and delete this object to go on without its new content";
    throw new MillraceError("FIX_INPUT", `${url} has changed since it was read; ${wayOut}`);
  }

  async *#readObjects(lane: Lane, marks: readonly ObjectMark[]): Chunks {
    const bucket = this.buckets.get(lane.selection.bucket)!;
    const open: ObjectText<T>[] = [];
    const hasRoom = (): boolean =>
      open.length < AHEAD.objects && open.reduce((sum, { mark }) => sum + mark.sizeBytes, 0) < AHEAD.bytes;
    yield { caughtUp: false };
    try {
      for (let next = 0; next < marks.length || open.length > 0; open.shift()!.close()) {
        while (next < marks.length && hasRoom())
          open.push(new ObjectText(bucket, marks[next++]!, this.plan.decoder, this.#retry));
        yield* this.#readObject(lane, open[0]!);
      }
    } finally {
      for (const text of open) text.close();
    }
  }

  async *#readObject(lane: Lane, text: ObjectText<T>): Chunks {
    const { url } = text;
    for (let decoded = await text.next(lane.census); decoded; decoded = await text.next(lane.census)) {
      if (lane.census?.done) this.#checkCensus(lane, url);
      for (const warning of decoded.slice.warnings) this.context.warn(warning);
      lane.position = { unfinished: text.mark, after: lane.position.after };
      if (decoded.atEnd) return yield this.#finish(lane, text, this.#recordsOf(decoded));
      yield { decoded: this.#recordsOf(decoded), position: lane.position };
    }
    yield this.#finish(lane, text, undefined);
  }

  #finish(lane: Lane, { url, mark }: ObjectText<T>, decoded: Records<T> | undefined): OwnChunk<S3Position> {
    this.#finishing.set(url, mark.etag);
    lane.position = { unfinished: null, after: mark.key };
    const taken = (): void => {
      this.shard.state.set(url, mark.etag);
      this.#finishing.delete(url);
    };
    return { decoded, position: lane.position, taken };
  }

  #recordsOf(decoded: Decoded<T>): Records<T> {
    return recordsOf(decoded, this.plan.decoder, this.plan.hasEventTime);
  }

  /** A field that no record has is taken for a misspelling, as in a file. */
  #checkCensus(lane: Lane, where: string): void {
    if (!lane.census?.records) return;
    const complaint = lane.census.complaint(where);
    lane.census = undefined;
    this.#unproven.delete(lane.selection.url);
    // With several URLs, a field that one's objects lack may be in another's.
    if (complaint && this.context.bounded && this.plan.urls.length === 1)
      throw new MillraceError("FIX_INPUT", complaint);
    if (complaint) this.context.warn(complaint);
  }
}

/** One partition, as it is being read. */
interface Lane {
  readonly selection: Selection;
  position: S3Position;
  census: FieldCensus | undefined;
}
