import type { millrace } from "../../generated/log.js";
import { MillraceError } from "../../model/errors.js";
import { watermarkFromWire } from "../../rpc/log/protocol.js";
import { ENDED, NOT_STARTED } from "../../watermark/progress.js";

/** How far a sink's output has come. */
export interface SinkPosition {
  /** Both are `""` until the sink has reached its log. */
  readonly logId: string;
  readonly producer: string;
  readonly records: number;
  /** How many of those went to an earlier log or producer. The producer's sequence numbers the rest. */
  readonly offset: number;
  readonly watermark: number;
  readonly ended: boolean;
  /** A restore has allowed another log or producer, and the sink has not reached either since. */
  readonly mayMove: boolean;
}

export const NOTHING_WRITTEN: SinkPosition = {
  logId: "",
  producer: "",
  records: 0,
  offset: 0,
  watermark: NOT_STARTED,
  ended: false,
  mayMove: false,
};

const MOVE = "restore a backup with --new-outputs, and give the sink a new log or another `producer`";

/**
 * The `offset` with which the sink goes on. The log must have all that was written and nothing but what was committed:
 * otherwise its sequence numbers would store records twice, or drop new ones as duplicates.
 */
export function reconcile(
  log: millrace.v1.LogInfo,
  producer: string,
  written: SinkPosition,
  committed: SinkPosition,
): number {
  const isNew = committed.logId === "";
  const moves = !isNew && (committed.logId !== log.id || committed.producer !== producer);
  const refuse = (problem: string, wayOut: string): never => {
    throw new MillraceError("FIX_OUTPUT", `the log ${JSON.stringify(log.name)} ${problem}. ${wayOut}`);
  };
  if (moves && !committed.mayMove) {
    if (committed.logId === log.id) {
      const begun = JSON.stringify(committed.producer);
      refuse(`knows this job as the producer ${begun}, not ${JSON.stringify(producer)}`, "Keep to that name");
    }
    const which = `has the id ${log.id}, and this job wrote to ${committed.logId}`;
    refuse(
      `${which}: it is another log, or was deleted and made again`,
      `Start over in a new state folder; or ${MOVE}`,
    );
  }

  const offset = moves ? written.records : committed.offset;
  const known = log.producers.find(({ name }) => name === producer);
  const taken = Number(known?.nextSequence ?? 1) - 1;
  const from = `from the producer ${JSON.stringify(producer)}`;
  const isAheadInTime = known?.ended ? !committed.ended : watermarkFromWire(known?.watermarkMs) > committed.watermark;
  if (taken > committed.records - offset || isAheadInTime) {
    const what = taken > committed.records - offset ? `${taken} records` : "a watermark or an end";
    if (isNew) {
      const wayOut = "Resume the job that wrote them with its --state; or write to a new log, or as another `producer`";
      refuse(`already has ${what} ${from}, which this job would give again`, wayOut);
    }
    const problem = `is ahead of this job's state: it has ${what} ${from}, and the state has made ${committed.records - offset}`;
    refuse(`${problem}. A log cannot be cut back`, `Run the job on its latest state; or ${MOVE}`);
  }
  if (taken < written.records - offset) {
    const problem = `has ${taken} records ${from}, and had acknowledged ${written.records - offset}`;
    refuse(`${problem}: the producer was forgotten, or the server's folder has gone back`, `To go on, ${MOVE}`);
  }
  if (watermarkFromWire(log.watermarkMs) === ENDED && !committed.ended) refuse("has ended", "Write to a new log");
  return offset;
}
