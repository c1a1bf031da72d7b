/** How far a stream has come. It travels in line with the stream's records. */
export interface Progress {
  /** Every record still to come is due at this time or later. It never goes back, and is infinite at the end. */
  watermark: number;
  /** The highest timestamp, or declared watermark, read from the sources upstream. */
  highest: number;
  /** Nothing upstream is active, so this stream does not hold its reader's watermark back. */
  idle: boolean;
  /** The stream is a source's only partition, so records that are due at one time come in their final order. */
  sole: boolean;
}

export const NOT_STARTED = Number.NEGATIVE_INFINITY;
export const ENDED = Number.POSITIVE_INFINITY;

/** A copy of `from`, or the progress of a stream that has not started. */
export function progressFrom(from?: { readonly [Name in keyof Progress]?: Progress[Name] | null } | null): Progress {
  if (!from) return { watermark: NOT_STARTED, highest: NOT_STARTED, idle: false, sole: false };
  return { watermark: from.watermark ?? 0, highest: from.highest ?? 0, idle: !!from.idle, sole: !!from.sole };
}

/** `highest` matters only at the end, which changes the watermark too. */
export function hasMoved(now: Progress, before: Progress): boolean {
  return now.watermark !== before.watermark || now.idle !== before.idle || now.sole !== before.sole;
}

/**
 * Advances `merged` to the minimum of the inputs that are neither idle nor ended. With none of those, the idle
 * inputs run on by the wall clock and the furthest leads; an ended input never takes them to infinity.
 */
export function mergeProgress(merged: Progress, inputs: readonly Progress[]): void {
  let slowestActive = ENDED;
  let furthestIdle = NOT_STARTED;
  let anyIdle = false;
  merged.sole = false;
  for (const input of inputs) {
    if (input.highest > merged.highest) merged.highest = input.highest;
    if (input.sole) merged.sole = true;
    if (input.idle && input.watermark !== ENDED) {
      anyIdle = true;
      if (input.watermark > furthestIdle) furthestIdle = input.watermark;
    } else if (input.watermark < slowestActive) slowestActive = input.watermark;
  }
  merged.idle = anyIdle && slowestActive === ENDED;
  const watermark = merged.idle ? furthestIdle : slowestActive;
  if (watermark > merged.watermark) merged.watermark = watermark;
}
