import type { Decoded, Decoder } from "../../formats/input/decoder.js";
import { FieldCensus } from "../../formats/input/field-census.js";
import { MillraceError } from "../../model/errors.js";
import type { SourceBatch, SourceContext, SourceReader, SourceStatus } from "../../model/source.js";
import { FileComparer, FilesMoved } from "./compare-file.js";
import type { Cursor, Surroundings } from "./cursor.js";
import { FileTracker } from "./file-tracker.js";
import { DescriptorBudget } from "./input-file.js";
import { type Listing, listFiles, stablePath } from "./list-files.js";
import { FOLDED_SLICE_BYTES } from "./next-slice.js";
import type { CheckedOptions } from "./options.js";
import type { FilePosition, Partition } from "./partition.js";
import { recordsOf } from "./records.js";
import { Deal } from "./share.js";
import { PrefetchBudget } from "./stream-feed.js";
import { survey } from "./survey.js";

const LOOK_EVERY_MS = 50;
/** A rotation may fall in the middle of opening. */
const OPEN_ATTEMPTS = 20;
/** Half of it is enough for a full turn from one compressed file. */
const PREFETCH_BYTES = 32 * 1024 * 1024;

/** One reader's files, opened. */
export class FileReader<T> implements SourceReader<T> {
  readonly sole: boolean;
  readonly live: boolean;
  private readonly surroundings: Surroundings<T>;
  private readonly tracker: FileTracker<T>;
  private readonly deal: Deal;
  private names: readonly string[] = [];
  /** Watches for misspelt fields where the input could not be surveyed beforehand. */
  private census: FieldCensus | undefined;
  private timer: NodeJS.Timeout | undefined;
  private looking: Promise<void> | undefined;
  private failure: unknown;
  private closed = false;

  static async open<T>(options: CheckedOptions, decoder: Decoder<T>, context: SourceContext): Promise<FileReader<T>> {
    for (let attempt = 0; attempt < OPEN_ATTEMPTS; attempt++) {
      const reader = new FileReader(options, decoder, context, await listFiles(options.paths));
      try {
        await reader.start();
        return reader;
      } catch (error) {
        await reader.close();
        if (!(error instanceof FilesMoved)) throw error;
      }
    }
    throw new MillraceError("FIX_INPUT", "the input files keep moving while they are being opened; run again");
  }

  private constructor(
    private readonly options: CheckedOptions,
    decoder: Decoder<T>,
    private readonly context: SourceContext,
    private readonly listing: Listing,
  ) {
    const { mode } = options;
    const paths = [...listing.files.map((file) => file.path), ...listing.missing.map((path) => stablePath(path))];
    const fixed = mode === "finite" && [...this.positions.values()].every((position) => position.finite);
    this.sole = paths.length === 1 && this.positions.size <= 1 && (fixed || (mode === "follow" && !listing.open));
    this.live =
      mode === "follow" && (listing.open || listing.missing.length > 0 || listing.files.some((file) => !file.pipe));
    this.deal = new Deal(listing, paths, mode === "finite", context.share);
    this.surroundings = {
      decoder,
      mode,
      descriptors: new DescriptorBudget(),
      prefetch: new PrefetchBudget(PREFETCH_BYTES),
      scratch: context.foldsAtOnce ? Buffer.allocUnsafeSlow(2 * FOLDED_SLICE_BYTES) : undefined,
      wake: () => this.closed || context.wake(),
      warn: (message) => context.warn(message),
    };
    // A pipe starts afresh in every run.
    const pipes = new Set(listing.files.filter((file) => file.pipe).map((file) => file.path));
    const stored = [...this.positions].filter(([name]) => name !== "-" && !pipes.has(name));
    this.tracker = new FileTracker(new Map(stored), this.surroundings, context.finished);
  }

  partitions(): readonly string[] {
    return this.names;
  }

  poll(name: string): SourceBatch<T> | SourceStatus {
    if (this.failure) throw this.failure;
    const partition = this.tracker.partitions.get(name);
    if (!partition || this.context.finished) return "ended";
    const next = partition.poll(this.census);
    if (this.census) this.checkCensus(this.census, partition, next);
    return typeof next === "string" ? next : this.batchOf(next, partition);
  }

  fractionRead(): number | undefined {
    let [readBytes, sizeBytes] = [0, 0];
    for (const cursor of this.cursors) {
      if (cursor.file?.pipe) return undefined;
      if (!cursor.file) continue;
      readBytes += cursor.storedBytesRead;
      sizeBytes += cursor.file.sizeBytes;
    }
    return sizeBytes === 0 ? undefined : Math.min(1, readBytes / sizeBytes);
  }

  async close(): Promise<void> {
    this.closed = true;
    clearTimeout(this.timer);
    await this.looking;
    for (const cursor of this.cursors) cursor.detach();
  }

  private get positions(): ReadonlyMap<string, FilePosition> {
    return this.context.positions as ReadonlyMap<string, FilePosition>;
  }

  private get cursors(): Cursor<T>[] {
    return [...this.tracker.partitions.values()].flatMap((partition) => partition.cursors);
  }

  private async start(): Promise<void> {
    this.checkListing();
    this.deal.check(this.positions);
    await this.update(this.listing);
    if (this.context.finished) return this.refuseNewInput();

    const unread = this.cursors.filter(({ file, mark }) => file && !file.pipe && mark.read.sizeBytes === 0);
    // With several readers, a field that this one's files lack may be in another's.
    const resumed = this.positions.size > 0;
    const others = this.listing.files.filter((file) => !file.pipe && !this.deal.owns(file.path));
    const surveyed = await survey(unread, resumed ? [] : others, this.surroundings, resumed);
    if (!surveyed && !resumed && others.length === 0) this.census = new FieldCensus(this.surroundings.decoder.paths);

    for (const { path, shown, pipe } of this.listing.files) {
      if (pipe && this.positions.has(path))
        this.context.warn(`${shown} cannot be resumed: all that it gives now is counted as new`);
    }
    if (this.live) this.lookLater(0);
  }

  private checkListing(): void {
    const { missing, empty, subfolders } = this.listing;
    const { mode } = this.options;
    // A file that has been read before may be between rotations, and is then for the tracker to find.
    const absent = missing.find((path) => this.deal.owns(stablePath(path)) && !this.positions.has(stablePath(path)));
    if (absent !== undefined) throw new MillraceError("FIX_INPUT", `cannot read ${absent}: there is no such file`);
    const hint = subfolders.length > 0 ? `; a glob such as "FOLDER/**/*" reads the folders inside a folder` : "";
    if (empty.length > 0 && mode === "finite" && this.positions.size === 0 && !this.context.finished) {
      throw new MillraceError("FIX_INPUT", `there are no files in ${empty[0]}${hint}`);
    }
    if (this.context.share.index > 0) return;
    if (empty.length > 0) this.context.warn(`there are no files in ${empty.join(" or ")} for now`);
    if (hint) this.context.warn(`${subfolders[0]} is a folder, and is not read${hint}`);
  }

  private async refuseNewInput(): Promise<void> {
    const comparer = new FileComparer(this.surroundings.descriptors);
    for (const cursor of this.cursors) {
      const { file, mark } = cursor;
      if (!file || cursor.spent || !(await (file.pipe ? cursor.pipeHasText() : comparer.hasMore(mark, file)))) continue;
      throw new MillraceError(
        "USE_OTHER_STATE",
        `${file.shown} has new input, but the job in this state folder has finished and closed its windows; start ` +
          "again with a new --state folder, and use --keep-open (keepOpen) or --follow for input that grows",
      );
    }
  }

  private async update(listing: Listing): Promise<boolean> {
    const changed = await this.tracker.update(
      listing.files.filter((file) => this.deal.owns(file.path)),
      listing.open,
    );
    const { partitions } = this.tracker;
    // A partition whose files are gone leaves, so as not to hold the watermark; a followed name is waited for.
    const names = [...partitions.values()]
      .filter(({ cursors }) => (this.live && !listing.open) || cursors.some((cursor) => cursor.file))
      .map(({ name }) => name);
    const same = names.length === this.names.length && names.every((name, index) => name === this.names[index]);
    if (!same) this.names = names;
    return changed || !same;
  }

  /** Looking is polling, which unlike change events works on every file system. It takes a tenth of the time at most. */
  private lookLater(lastLookMs: number): void {
    if (this.closed) return;
    this.timer = setTimeout(
      () => {
        this.looking = this.look();
      },
      Math.min(5000, Math.max(LOOK_EVERY_MS, 10 * lastLookMs)),
    );
  }

  private async look(): Promise<void> {
    const startMs = performance.now();
    let changed = true;
    try {
      changed = await this.update(await listFiles(this.options.paths));
    } catch (error) {
      if (!(error instanceof FilesMoved)) this.failure = error;
    }
    if (changed) this.surroundings.wake();
    if (!this.failure) this.lookLater(performance.now() - startMs);
  }

  private checkCensus(census: FieldCensus, partition: Partition<T>, next: Decoded<T> | SourceStatus): void {
    const follows = this.options.mode === "follow";
    const lastChance = next === "ended" || (follows && next === "empty");
    if (!census.done && !(lastChance && census.records > 0)) return;
    this.census = undefined;
    const complaint = census.complaint(partition.shown);
    if (complaint && !follows) throw new MillraceError("FIX_INPUT", complaint);
    if (complaint) this.context.warn(complaint);
  }

  private batchOf(decoded: Decoded<T>, partition: Partition<T>): SourceBatch<T> {
    const deal = this.deal.name;
    const position: FilePosition = { marks: partition.marks, finite: partition.finite, ...(deal && { deal }) };
    return Object.assign(recordsOf(decoded, this.surroundings.decoder, this.options.timing.eventTime), { position });
  }
}
