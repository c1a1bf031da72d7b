import { isTime } from "../model/record.js";
import { counted } from "../model/wording.js";
import type { JobReport } from "../runtime/report.js";

/** Long enough to even out commits, short enough to show a stall. */
const RATE_SPAN_MS = 3000;

/** Turns a job's reports into one line each: `42%  2,100,000 records  850,000/s  watermark 2026-01-01T00:03:30Z`. */
export class ProgressMeter {
  private readonly samples: { readonly atMs: number; readonly records: number }[] = [];

  constructor(private readonly showsWatermark: boolean) {}

  describe(report: JobReport, nowMs: number): string {
    const stages = Object.values(report.stages);
    const records = stages.reduce((total, stage) => total + (stage.kind === "source" ? stage.received : 0), 0);
    const perSecond = this.rate(records, nowMs);
    const watermark = Math.min(...stages.filter(({ kind }) => kind !== "sink").map((stage) => stage.watermark));
    return [
      report.fractionRead !== undefined && `${Math.floor(report.fractionRead * 100)}%`,
      counted(records, "record"),
      perSecond !== undefined && `${counted(perSecond)}/s`,
      this.showsWatermark && isTime(watermark) && `watermark ${new Date(watermark).toISOString().slice(0, -5)}Z`,
    ]
      .filter(Boolean)
      .join("  ");
  }

  /** Taken between reports, since a resumed job's counts do not start at zero. */
  private rate(records: number, nowMs: number): number | undefined {
    const { samples } = this;
    samples.push({ atMs: nowMs, records });
    while (samples.length > 2 && nowMs - samples[1]!.atMs >= RATE_SPAN_MS) samples.shift();
    const oldest = samples[0]!;
    return nowMs > oldest.atMs ? Math.round(((records - oldest.records) * 1000) / (nowMs - oldest.atMs)) : undefined;
  }
}
