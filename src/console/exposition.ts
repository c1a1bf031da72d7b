// Prometheus's text format, version 0.0.4. Its client libraries keep the counts themselves, and cannot be handed ours.
import type { Histogram } from "../vitals/histogram.js";

export const EXPOSITION_TYPE = "text/plain; version=0.0.4; charset=utf-8";

export type Labels = Readonly<Record<string, string>>;

/** A histogram is given in milliseconds, and written in seconds. */
export type Sample = readonly [labels: Labels, value: number | Histogram];

export interface Family {
  readonly name: string;
  readonly type: "counter" | "gauge" | "histogram";
  /** One line, with no backslash. */
  readonly help: string;
}

/** Empty when there are no samples. */
export function familyText({ name, type, help }: Family, samples: readonly Sample[]): string {
  if (samples.length === 0) return "";
  const lines = samples.map(([labels, value]) => {
    const pairs = Object.entries(labels).map(([label, text]) => `${label}="${escaped(text)}"`);
    return typeof value === "number" ? line(name, pairs, value) : histogramLines(name, pairs, value);
  });
  return `# HELP ${name} ${help}\n# TYPE ${name} ${type}\n${lines.join("")}`;
}

function histogramLines(name: string, pairs: readonly string[], { boundsMs, counts, sumMs }: Histogram): string {
  let total = 0;
  const buckets = counts.map((count, bucket) => {
    total += count;
    const bound = numberText((boundsMs[bucket] ?? Number.POSITIVE_INFINITY) / 1000);
    return line(`${name}_bucket`, [...pairs, `le="${bound}"`], total);
  });
  return buckets.join("") + line(`${name}_sum`, pairs, sumMs / 1000) + line(`${name}_count`, pairs, total);
}

function line(name: string, pairs: readonly string[], value: number): string {
  return `${name}${pairs.length > 0 ? `{${pairs.join(",")}}` : ""} ${numberText(value)}\n`;
}

function numberText(value: number): string {
  if (Math.abs(value) !== Number.POSITIVE_INFINITY) return String(value);
  return value > 0 ? "+Inf" : "-Inf";
}

function escaped(text: string): string {
  return text.replace(/[\\"\n]/g, (character) => (character === "\n" ? "\\n" : `\\${character}`));
}
