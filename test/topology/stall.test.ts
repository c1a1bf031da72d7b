import { expect, test } from "vitest";
import { scripted, upTo } from "./rig.js";

const STEP_MS = 500;
/** Messages a second. */
const RATE = 40;
const CAPACITY = 5 * RATE;
const [STALL_FROM_S, STALL_UNTIL_S, END_S] = [5, 35, 55];

/** Feeds a bolt that works off a queue at its own pace, and does nothing for 30 seconds of the simulated clock. */
async function stall(options) {
  const replaysBySecond = Array(END_S).fill(0);
  const seen = new Set();
  let second = 0;
  const worker = (task) => {
    const queue = [];
    return {
      execute(tuple) {
        if (seen.has(tuple.value)) replaysBySecond[second]++;
        seen.add(tuple.value);
        queue.push(tuple);
      },
      tick() {
        if (second >= STALL_FROM_S && second < STALL_UNTIL_S) return;
        for (const tuple of queue.splice(0, (CAPACITY * STEP_MS) / 1000)) {
          task.emit(tuple, tuple.value);
          task.ack(tuple);
        }
      },
    };
  };
  const { job, send, take } = await scripted(
    (spout) => ({ out: spout.shuffle().bolt("worker", worker, { ack: "manual", tick: STEP_MS }) }),
    { timeout: "3s", ...options },
  );
  let sent = 0;
  for (let ms = 0; ms < END_S * 1000; ms += STEP_MS) {
    second = Math.floor(ms / 1000);
    await send(...upTo((RATE * STEP_MS) / 1000).map(() => sent++));
    await job.advanceClock(STEP_MS);
  }
  return { replaysBySecond, behind: sent - new Set(take("out")).size };
}

test("with a bolt stalled for 30 s, replays stay under twice the normal rate, and the job catches up unaided", async () => {
  const { replaysBySecond, behind } = await stall({});
  expect(Math.max(...replaysBySecond)).toBeGreaterThan(0);
  expect(Math.max(...replaysBySecond)).toBeLessThan(2 * RATE);
  expect(replaysBySecond.slice(STALL_UNTIL_S + 10)).toEqual(Array(END_S - STALL_UNTIL_S - 10).fill(0));
  expect(behind).toBe(0);
});

test("without the cap and the backoff, the same stall is an avalanche", async () => {
  const unguarded = { minPending: 1e6, maxRetryDelay: 1, retries: Number.POSITIVE_INFINITY };
  const { replaysBySecond, behind } = await stall(unguarded);
  expect(Math.max(...replaysBySecond)).toBeGreaterThan(8 * RATE);
  expect(behind).toBeGreaterThan(10 * RATE);
});
