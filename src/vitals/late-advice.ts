import { sumOf } from "../model/sums.js";
import { counted, spellMs } from "../model/wording.js";
import { partsOf } from "./add-up.js";
import type { LateAdvice } from "./explanation.js";
import { LATENESS_BOUNDS_MS, mergeHistograms, quantileOf } from "./histogram.js";
import type { StageVitals, Vitals } from "./vitals.js";
import { quoted } from "./words.js";

const KEPT = 0.999;
/** Fewer are no pattern. */
const FEWEST_LATE = 20;

/** Undefined unless the stage has set many records aside in this run. `upstream` is all that feeds it. */
export function lateAdvice(vitals: Vitals, stage: string, upstream: readonly StageVitals[]): LateAdvice | undefined {
  const parts = partsOf(vitals.shards, stage);
  const late = sumOf(parts, ({ inThisEpoch }) => inThisEpoch.late);
  const received = sumOf(parts, ({ inThisEpoch }) => inThisEpoch.received);
  if (late < FEWEST_LATE || late <= received * (1 - KEPT)) return undefined;
  const [worst] = upstream
    .filter(({ timing }) => timing?.maxDelayMs !== undefined)
    .map(({ name, timing }) => {
      const histograms = partsOf(vitals.shards, name).map(({ source }) => source!.lateness);
      const wantedMs = quantileOf(mergeHistograms(LATENESS_BOUNDS_MS, histograms), KEPT);
      return { source: name, wantedMs, presentMs: timing!.maxDelayMs! };
    })
    .sort((a, b) => b.wantedMs - b.presentMs - (a.wantedMs - a.presentMs) || 0);
  const percent = ((100 * late) / received).toFixed(1);
  const fact = `${late.toLocaleString("en-US")} of ${counted(received, "record")} (${percent}%) came too late for ${quoted(stage)}, and are in no result`;
  if (!worst) {
    const source = upstream.find(({ kind }) => kind === "source")!.name;
    return {
      stage,
      late,
      received,
      source,
      maxDelayMs: 0,
      text: `${fact}. The watermarks that are declared to ${quoted(source)} are ahead of its records`,
    };
  }
  const { source, wantedMs, presentMs } = worst;
  return {
    stage,
    late,
    received,
    source,
    maxDelayMs: wantedMs,
    text: `${fact}. ${wayOut(source, wantedMs, presentMs)}`,
  };
}

function wayOut(source: string, wantedMs: number, presentMs: number): string {
  const present = spellMs(presentMs);
  if (wantedMs === Number.POSITIVE_INFINITY) {
    return `Over 0.1% of the records of ${quoted(source)} are more than a week out of order: check their timestamps, or read them as a finite source with no maxDelay`;
  }
  if (wantedMs <= presentMs) {
    return `Each partition of ${quoted(source)} keeps within its maxDelay of ${present}, so the watermark had gone on without them: a partition was idle or joined late, or a watermark was declared too early`;
  }
  const wanted = spellMs(wantedMs);
  return `A maxDelay of ${wanted} on ${quoted(source)} (--max-delay ${wanted}), in place of ${present}, would have kept 99.9% of its records`;
}
