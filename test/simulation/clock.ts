import type { Clock } from "../../src/engine/clock.js";
import type { Life } from "./life.js";

const START_MS = Date.UTC(2026, 0, 1);

/** A machine's wall clock, which outlives its processes. */
export interface WallClock {
  offsetMs: number;
}

/** As in Node, delays run on a steady clock, whatever the wall clock does. */
export function simulatedClock(life: Life, wall: WallClock): Clock {
  const { world } = life;
  return {
    now: () => Math.floor(START_MS + world.time + wall.offsetMs),
    after(delayMs, callback) {
      let cancelled = false;
      life.after(Math.max(1, delayMs) + world.random.delay(0.2), () => cancelled || callback());
      return () => {
        cancelled = true;
      };
    },
    soon: (callback) => life.after(world.random.delay(0.05), callback),
    random: () => world.random.fraction(),
  };
}
