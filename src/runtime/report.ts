/**
 * Where a job stands. The counts cover all of its runs on one state folder, and only what is committed.
 *
 * @example
 * const { stages } = await app.run({ state: "./state" });
 * console.log(stages["per-minute"]?.produced.late);
 */
export interface JobReport {
  /**
   * `"finished"`: the input has ended and every window is closed. `"paused"`: all the input there is has been
   * read, and windows are kept open for a later run. `"stopped"`: a signal ended the run first.
   */
  readonly status: "running" | "finished" | "paused" | "stopped";
  readonly stages: Readonly<Record<string, StageReport>>;
  /** The part of the input that has been read, from 0 to 1, where its size is known. */
  readonly fractionRead: number | undefined;
}

export interface StageReport {
  readonly kind: "source" | "computation" | "sink";
  /** Records dealt with: for a source the bad ones too, for a computation not those that wait their turn. */
  readonly received: number;
  /** Records sent to each output, whether or not anything reads it: `main`, `rejects`, `late` and so on. */
  readonly produced: Readonly<Record<string, number>>;
  /** Timers that were set by timers, for times after the end of the input. */
  readonly droppedTimers: number;
  /** The stage's output watermark. */
  readonly watermark: number;
  /** Set for a sink that a stop has kept from writing all that it has received. The next run on the same state does. */
  readonly undelivered?: true;
}
