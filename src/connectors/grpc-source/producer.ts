import { createHash } from "node:crypto";
import { quoted } from "../../formats/input/fault.js";
import { type IngestRequest, Refusal } from "../../rpc/ingest/intake.js";

/** All that is stored of a producer's sequence: a partition's `position`. */
export interface SequencePosition {
  /** Every lower number has been taken, and no other. */
  readonly next: number;
  /** A digest of record 1, to tell a replay from a producer that has forgotten where it was. */
  readonly opening?: string;
}

/** One producer's place in its sequence, counting requests that are queued and not yet committed. */
export class Producer {
  readonly name: string;
  position: SequencePosition;

  constructor(name: string, position: SequencePosition = { next: 1 }) {
    this.name = name;
    this.position = position;
  }

  /** Takes a request's numbers, and returns how many of its first records were taken before. Or throws a `Refusal`. */
  advance({ sequence, jsons }: IngestRequest): number {
    if (sequence === 0) return 0;
    const { next, opening } = this.position;
    if (this.name === "") throw new Refusal("INVALID_ARGUMENT", "a request with a sequence must name its producer");
    if (sequence > next) {
      const problem = `producer ${quoted(this.name)} sent sequence ${sequence}, but its next is ${next}`;
      throw new Refusal("FAILED_PRECONDITION", `${problem}; a sequence starts at 1 and has no gaps`);
    }
    const sent = sequence === 1 && jsons.length > 0 ? digestOf(jsons.at(0)) : opening;
    if (opening !== undefined && sent !== opening) {
      const problem = `producer ${quoted(this.name)} began its sequence again with a different record`;
      throw new Refusal("FAILED_PRECONDITION", `${problem}; go on from ${next}, or send under another name`, 0);
    }
    this.position = { next: Math.max(next, sequence + jsons.length), opening: sent };
    return Math.min(next - sequence, jsons.length);
  }
}

/** Of the value and not its text, since a protobuf map's fields may come in any order. */
function digestOf(json: string): string {
  const sorted = (_name: string, value: unknown): unknown =>
    typeof value === "object" && value !== null ? Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)) : value;
  const canonical = JSON.stringify(JSON.parse(json, sorted));
  return createHash("sha256").update(canonical).digest("hex").slice(0, 16);
}
