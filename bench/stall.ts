// One bolt of a topology stalls for 30 s of real time, under a steady input. Prints what is replayed, and how soon
// the job has caught up.
import { setTimeout as sleep } from "node:timers/promises";
import { topology } from "millrace/topology";

const RATE = 2000;
const [STALL_FROM_MS, STALL_UNTIL_MS, END_MS] = [5000, 35_000, 50_000];
const TIMEOUT = "3s";

const startedAt = performance.now();
const elapsedMs = (): number => performance.now() - startedAt;
const arrived = (): number => Math.floor((Math.min(elapsedMs(), END_MS) * RATE) / 1000);

const replaysBySecond = new Map<number, number>();
const seen = new Set<number>();
let acked = 0;
let caughtUpMs: number | undefined;

const app = topology("stall", { timeout: TIMEOUT });
app
  .spout<number>("steady", (task) => {
    let last = 0;
    return {
      next() {
        if (last < arrived()) task.emit(++last, last);
        else if (elapsedMs() > END_MS && last === arrived()) task.end();
      },
      ack() {
        const isLevel = ++acked >= arrived() - RATE / 10;
        if (isLevel && elapsedMs() > STALL_UNTIL_MS) caughtUpMs ??= elapsedMs() - STALL_UNTIL_MS;
      },
    };
  })
  .shuffle()
  .bolt<number>("meter", (task) => ({
    execute(tuple) {
      const second = Math.floor(elapsedMs() / 1000);
      if (seen.has(tuple.value)) replaysBySecond.set(second, (replaysBySecond.get(second) ?? 0) + 1);
      seen.add(tuple.value);
      task.emit(tuple, tuple.value);
    },
  }))
  .shuffle()
  .bolt("stalls", () => ({
    execute: () =>
      elapsedMs() > STALL_FROM_MS && elapsedMs() < STALL_UNTIL_MS ? sleep(STALL_UNTIL_MS - elapsedMs()) : undefined,
  }));
await app.run();

const replays = [...replaysBySecond.values()];
console.log(`${RATE} messages a second, timeout ${TIMEOUT}: ${acked} of ${arrived()} acknowledged`);
console.log(
  `replays: ${replays.reduce((sum, count) => sum + count, 0)}, at most ${Math.max(0, ...replays)} in a second`,
);
console.log(`caught up ${((caughtUpMs ?? Number.NaN) / 1000).toFixed(1)} s after the stall`);
