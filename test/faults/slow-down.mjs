// Loaded before the command: see short-turns.ts.
import { createRequire } from "node:module";
import { setTimeout as sleep } from "node:timers/promises";

const { limitsUrl, turnUnits, commitMs } = JSON.parse(process.env.SLOW_DOWN);

// The bundler renames exports.
Object.values(await import(limitsUrl)).find((value) => value?.turnUnits).turnUnits = turnUnits;

const fromLevel = createRequire(createRequire(import.meta.url).resolve("level"));
const { ChainedBatch } = fromLevel("classic-level/chained-batch");
const { _write: write } = ChainedBatch.prototype;
// So a kill is as likely to find a commit synced and not yet acted on, as to find it lost.
ChainedBatch.prototype._write = async function (options) {
  await sleep(commitMs / 2);
  await write.call(this, options);
  await sleep(commitMs / 2);
};
