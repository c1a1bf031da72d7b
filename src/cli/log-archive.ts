import { archiveLog } from "../connectors/archive/archiver.js";
import { openObjectStore } from "../connectors/archive/open-store.js";
import { durationMs } from "../model/duration.js";
import { MillraceError, messageOf } from "../model/errors.js";
import { counted } from "../model/wording.js";
import { codeOf } from "../state/level/durable-files.js";
import { isLocked } from "../state/level/failures.js";
import { usageError } from "./exit.js";
import type { JobAddressFlags } from "./job-address.js";
import { clientArguments } from "./job-client.js";
import { logger } from "./logger.js";
import { securityFrom } from "./security-flags.js";
import { stopSignal } from "./stop-signal.js";

/** The open files are held in memory. */
const ROLL_BYTES = { usual: 64 << 20, most: 1 << 30 };
const LONGEST_ROLL_MS = 86_400_000;

interface ArchiveFlags extends JobAddressFlags {
  readonly rollSize?: number;
  readonly rollAge?: string;
  readonly follow?: boolean;
}

export async function archive(log: string, folder: string, flags: ArchiveFlags): Promise<void> {
  const { rollSize: rollBytes = ROLL_BYTES.usual, follow = false } = flags;
  const rollMs = durationMs(flags.rollAge ?? "5m", "--roll-age");
  if (rollBytes > ROLL_BYTES.most) throw usageError("--roll-size is at most 1GiB");
  if (rollMs > LONGEST_ROLL_MS) throw usageError("--roll-age is at most 1d");
  // One that follows is a service, and waits for S3 as it does for the log.
  const store = await openObjectStore(folder, {
    warn: logger.warn,
    ...(follow && { patienceMs: Number.POSITIVE_INFINITY }),
  });
  const [address] = await clientArguments(flags, "log server");
  try {
    await store.claim();
    const options = { rollBytes, rollMs, follow, signal: stopSignal(), warn: logger.warn };
    const place = { address, log, security: securityFrom(flags) };
    const records = await archiveLog(place, store, options);
    logger.info([`Archived ${counted(records, "record")} in ${folder}.`]);
  } catch (error) {
    if (isLocked(error))
      throw new MillraceError("STOP_OTHER_RUN", `another process is archiving to ${folder}; stop it first`);
    if (MillraceError.is(error) || codeOf(error) === undefined) throw error;
    const wayOut = "Once it takes writes, the same command goes on where this one stopped";
    throw new MillraceError("FIX_OUTPUT", `cannot archive to ${folder}: ${messageOf(error)}. ${wayOut}`, {
      cause: error,
    });
  } finally {
    await store.close();
  }
}
