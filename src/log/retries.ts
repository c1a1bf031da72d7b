import { crc32 } from "../state/crc32.js";
import { REMEMBERED_APPENDS } from "./limits.js";
import type { OpenBlock, Places } from "./open-block.js";
import type { Producer } from "./producers.js";
import type { Records } from "./record-format.js";
import { LogRefusal, quoted } from "./refusal.js";
import type { Receipt } from "./rows.js";

// That a record is a duplicate follows from its producer's next sequence number alone. Where it was stored is in the
// receipt, which lies in its block; the producer remembers the blocks of its latest appends.

/** Records of a named producer, numbered from `sequence`. */
export interface NumberedAppend {
  readonly producer: string;
  readonly sequence: number;
  readonly firstAttempt: boolean;
  readonly records: Records;
}

/**
 * The places of those records, from the first, that have been stored before. Refuses a gap, and numbers that are seen
 * to be used again for other records, which would otherwise be dropped in silence.
 */
export function recall(
  append: NumberedAppend,
  producer: Producer | undefined,
  receiptsIn: (block: number) => readonly Receipt[],
): Places {
  const { sequence, records } = append;
  const next = producer?.nextSequence ?? 1;
  if (sequence > next) throw refusal(append, `has sent number ${sequence}, but ${next} comes next; go on from there`);
  const count = Math.min(next - sequence, records.slots.length);
  const places: Places = { shards: new Array(count).fill(0), sequences: new Array(count).fill(0) };
  if (producer === undefined || count === 0) return places;
  if (append.firstAttempt) throw refusal(append, "is being used by another process; give each its own name");
  if (sequence === 1 && checksumOf(records, 0, 1) !== producer.firstChecksum) throw reused(append, next);

  for (const [index, block] of producer.blocks.entries()) {
    if (producer.sequences[index]! >= sequence + count || (producer.sequences[index + 1] ?? next) <= sequence) continue;
    for (const receipt of receiptsIn(block)) {
      if (receipt.producer !== append.producer) continue;
      const start = receipt.sequence - sequence;
      const end = start + receipt.shards.length;
      if (start >= 0 && end <= count && checksumOf(records, start, end) !== receipt.checksum)
        throw reused(append, next);
      for (let record = Math.max(start, 0); record < Math.min(end, count); record++) {
        places.shards[record] = receipt.shards[record - start]!;
        places.sequences[record] = Number(receipt.sequences[record - start]);
      }
    }
  }
  return places;
}

/** Notes that the block has taken the append's last records, at these places. */
export function remember({ records }: NumberedAppend, producer: Producer, block: OpenBlock, places: Places): void {
  const sequence = producer.nextSequence;
  const end = records.slots.length;
  const checksum = checksumOf(records, end - places.shards.length, end);
  block.receipts.push({ producer: producer.name, sequence, ...places, checksum });
  if (sequence === 1) producer.firstChecksum = checksumOf(records, 0, 1);
  if (producer.blocks.at(-1) !== block.number) {
    producer.blocks = [...producer.blocks.slice(1 - REMEMBERED_APPENDS), block.number];
    producer.sequences = [...producer.sequences.slice(1 - REMEMBERED_APPENDS), sequence];
  }
  producer.nextSequence += places.shards.length;
}

function checksumOf({ bytes, bounds }: Records, start: number, end: number): number {
  return crc32(bytes.subarray(bounds[start], bounds[end]));
}

function reused(append: NumberedAppend, next: number): LogRefusal {
  const wayOut = `replay the same records, go on from ${next}, or use another name`;
  return refusal(append, `has already used the numbers from ${append.sequence} for other records; ${wayOut}`);
}

function refusal({ producer }: NumberedAppend, problem: string): LogRefusal {
  return new LogRefusal("FAILED_PRECONDITION", `the producer ${quoted(producer)} ${problem}`);
}
