import { gzipSync } from "node:zlib";

const START_MS = Date.UTC(2025, 0, 1);

/** Numbers from 0 to 1. `FAULT_SEED=7 npm test` tries other inputs and other instants. */
export function seeded(seed: number): () => number {
  let state = seed + 1000 * Number(process.env.FAULT_SEED ?? 0);
  return () => {
    state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0;
    return state / 2 ** 32;
  };
}

/**
 * One partition's events, about 2 ms apart and up to 2 s out of order. Some are up to 20 s behind, some are copies
 * of a recent one, and some have a value that is no number.
 */
function events(count: number, seed: number) {
  const random = seeded(seed);
  const made: { id: string; ts: number; key: string; value: number | string }[] = [];
  for (let n = 0; n < count; n++) {
    const fate = random();
    const ts = START_MS + 2 * n - Math.floor(random() * (fate < 0.01 ? 20_000 : 2000));
    const value = fate > 0.998 ? "oops" : Math.floor(random() * 10_000) / 100;
    const event = { id: `${seed}-${n}`, ts, key: `ké${Math.floor(random() ** 2 * 2000)}`, value };
    const isCopy = n > 5000 && fate > 0.5 && fate < 0.52;
    made.push(isCopy ? made[n - 1 - Math.floor(random() * 5000)] : event);
  }
  return made;
}

export function ndjson(count: number, seed: number): Buffer {
  return Buffer.from(
    `${events(count, seed)
      .map((event) => JSON.stringify(event))
      .join("\n")}\n`,
  );
}

export function csv(count: number, seed: number): Buffer {
  const rows = events(count, seed).map(({ id, ts, key, value }) => `${id},${ts},"${key}",${value}\r\n`);
  return Buffer.from(`id,ts,key,value\r\n${rows.join("")}`);
}

export function gzipped(content: Buffer): Buffer {
  return gzipSync(content, { level: 1 });
}
