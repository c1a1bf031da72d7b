import { crc32 } from "../../state/crc32.js";
import { type Feed, peekLoaded } from "./feed.js";

/** Recognises the text that has been read from a file, under any name and any compression. */
export interface Fingerprint {
  readonly sizeBytes: number;
  readonly crc: number;
  /** The first and last records. A file that keeps one but differs elsewhere was edited, not replaced. */
  readonly first?: Probe;
  readonly last?: Probe;
}

type Probe = readonly [offset: number, sizeBytes: number, crc: number];
type Span = { readonly start: number; readonly end: number };

/**
 * `"same"`: the file begins with the text that was read. `"shorter"`: it has the first record, but ends early.
 * `"edited"`: it has the first or the last record, but differs. `"other"`: it has neither. `"gone"`: it just moved.
 */
export type Likeness = "same" | "shorter" | "edited" | "other" | "gone";

export const NOTHING_READ: Fingerprint = { sizeBytes: 0, crc: 0 };
const LONGEST_PROBE_BYTES = 1024;
const COMPARE_BYTES = 1024 * 1024;

/** `first` and `last` are the outermost records within `bytes`, if it has any. */
export function extended(before: Fingerprint, bytes: Buffer, first?: Span, last?: Span): Fingerprint {
  const probe = ({ start, end }: Span): Probe => {
    const record = bytes.subarray(start, Math.min(end, start + LONGEST_PROBE_BYTES));
    return [before.sizeBytes + start, record.length, crc32(record, 0)];
  };
  const probes = first && last && { first: before.first ?? probe(first), last: probe(last) };
  return { ...before, ...probes, sizeBytes: before.sizeBytes + bytes.length, crc: crc32(bytes, before.crc) };
}

/** Reads the feed from its start. With `quick`, a file without the first record is `"other"` at once. */
export async function likeness(fingerprint: Fingerprint, feed: Feed, quick: boolean): Promise<Likeness> {
  const first = new ProbeCheck(fingerprint.first);
  const last = new ProbeCheck(fingerprint.last);
  let offset = 0;
  let crc = 0;
  while (offset < fingerprint.sizeBytes) {
    const wanted = Math.min(offset === 0 ? 16 * 1024 : COMPARE_BYTES, fingerprint.sizeBytes - offset);
    const { bytes, beyond } = await peekLoaded(feed, offset, wanted);
    if (beyond === "gone") return "gone";
    first.see(bytes, offset);
    last.see(bytes, offset);
    if (bytes.length < wanted) return first.holds ? "shorter" : "other";
    if (quick && first.holds === false) return "other";
    crc = crc32(bytes, crc);
    offset += bytes.length;
    feed.release(offset);
  }
  if (crc === fingerprint.crc) return "same";
  return first.holds || last.holds ? "edited" : "other";
}

class ProbeCheck {
  /** Undefined until all of the probe's bytes have been seen. */
  holds: boolean | undefined;
  private crc = 0;

  constructor(private readonly probe: Probe | undefined) {}

  see(bytes: Buffer, offset: number): void {
    if (!this.probe || this.holds !== undefined) return;
    const [start, sizeBytes, crc] = this.probe;
    this.crc = crc32(bytes.subarray(Math.max(0, start - offset), start + sizeBytes - offset), this.crc);
    if (offset + bytes.length >= start + sizeBytes) this.holds = this.crc === crc;
  }
}
