import type { Computation } from "../../../src/model/computation.js";
import type { Guarantee, ReplayPolicy } from "../../../src/model/guarantee.js";
import type { Event } from "../../model/workload.js";
import { RECORD_MARK } from "../monitor.js";
import { AROUND_EPOCH, type Family, type PipelineKind } from "../pipeline-kind.js";

interface Piece extends Event {
  readonly piece: number;
  readonly mark: string;
}

const EACH_MESSAGE: ReplayPolicy = {
  timeoutMs: 2000,
  maxTries: 1000,
  minPending: 2,
  maxPending: 16,
  retryDelayMs: 2,
  maxRetryDelayMs: 20,
};

/** What it keeps has nothing of a record in it, and what it produces is the same on a replay. */
const tally: Computation<Piece, Piece, number> = {
  processRecord(ctx, { value }) {
    ctx.state.set((ctx.state.get() ?? 0) + 1);
    ctx.produce(value);
  },
};

/** None, one or two, so that some trees end at their root. */
function piecesOf({ id, key, cents }: Event): Piece[] {
  return Array.from({ length: id % 3 }, (_, piece) => ({ id, key, cents, piece, mark: RECORD_MARK }));
}

/** Two shuffles, with a sink after each. */
function shuffled(guarantee: Guarantee, replay?: ReplayPolicy): PipelineKind {
  return {
    shape: AROUND_EPOCH,
    guarantee,
    replay,
    build(events, records) {
      const first = events
        .flatMap(piecesOf)
        .keyBy(({ key, piece }) => `${key}/${piece}`)
        .process("first", tally);
      const second = first.keyBy(({ id }) => id).process("second", tally);
      const pieces = records.flatMap(({ value }) => piecesOf(value));
      const isCredit = ({ cents }: Piece): boolean => cents < 0;
      return {
        outputs: { credits: first.filter(isCredit), pieces: second },
        expected: () => ({ credits: pieces.filter(isCredit), pieces }),
      };
    },
  };
}

export const GUARANTEES: Family = {
  "at most once": shuffled("at-most-once"),
  "at least once, by batch": shuffled("at-least-once"),
  "at least once, by message": shuffled("at-least-once", EACH_MESSAGE),
};
