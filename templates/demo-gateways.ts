// The demo's input: three payment gateways, made up but as unruly as real ones.
import { createHash } from "node:crypto";
import { setTimeout } from "node:timers/promises";
import type { Message, SourceConnector } from "millrace";

export interface Payment {
  id: string;
  cafe: string;
  cents: number;
  at: string;
}

/** What a gateway sends depends on this alone, so after a crash it sends the same again. */
export interface Progress {
  startMs: number;
  tick: number;
}

const TICK_MS = 100;
const CAFES: Readonly<Record<string, readonly string[]>> = {
  berlin: ["Spreeblick", "Kiezbohne"],
  lisbon: ["Miradouro", "Azulejo"],
  oslo: ["Fjordkaffe", "Nordlys"],
};
const GATEWAYS = Object.keys(CAFES);

/** In each round, one gateway in turn loses its line for a while, and then sends all that it has kept. */
const ROUND = { lengthMs: 70_000, silentFromMs: 25_000, silentUntilMs: 50_000 };

export const gateways: SourceConnector<Progress> = {
  name: "the card gateways",
  connect: () => ({
    partitions: () => GATEWAYS.map((name, share) => ({ name, share })),
    async *read(gateway, position, signal) {
      const { startMs, tick: first } = position ?? { startMs: Date.now(), tick: 0 };
      for (let tick = first; ; tick++) {
        await setTimeout(Math.max(0, startMs + sentAfterMs(gateway, tick) - Date.now()), undefined, { signal });
        const caughtUp = startMs + sentAfterMs(gateway, tick + 1) > Date.now();
        yield { messages: messagesOf(gateway, { startMs, tick }), position: { startMs, tick: tick + 1 }, caughtUp };
      }
    },
  }),
};

/** When a gateway sends a tick's payments, from the start of the demo. */
export function sentAfterMs(gateway: string, tick: number): number {
  const round = Math.floor((tick * TICK_MS) / ROUND.lengthMs);
  const withinMs = (tick * TICK_MS) % ROUND.lengthMs;
  const isSilent = gateway === GATEWAYS.at(-1 - (round % GATEWAYS.length)) && withinMs >= ROUND.silentFromMs;
  return round * ROUND.lengthMs + (isSilent ? Math.max(withinMs, ROUND.silentUntilMs) : withinMs);
}

export function messagesOf(gateway: string, { startMs, tick }: Progress): Message[] {
  const nth = GATEWAYS.indexOf(gateway);
  const random = randomFrom(tick * GATEWAYS.length + nth);
  const trade = (14 - 4 * nth) * (1 + 0.3 * Math.sin(tick / 60));
  return Array.from({ length: Math.round(trade * (0.5 + random())) }).flatMap((_, index) => {
    // Most take a moment to arrive. A few sit in a card reader for longer than maxDelay and a window together.
    const delayMs = random() < 0.0009 ? 7000 + 6000 * random() : 1800 * random() ** 5;
    const payment: Payment = {
      id: `${gateway}-${tick}-${index}`,
      cafe: CAFES[gateway]![random() < 0.7 ? 0 : 1]!,
      cents: 250 + 10 * Math.floor(90 * random() ** 2),
      at: new Date(startMs + tick * TICK_MS - delayMs).toISOString(),
    };
    const value = JSON.stringify(payment);
    const mishap = random();
    if (mishap < 0.0003) return { value: value.slice(0, 30) };
    return mishap < 0.01 ? [{ value }, { value }] : { value };
  });
}

/** Numbers from 0 to 1, by Lehmer's generator. The seed is hashed, so that its neighbours give unlike ones. */
function randomFrom(seed: number): () => number {
  const modulus = 2 ** 31 - 1;
  let state = 1 + (createHash("sha256").update(String(seed)).digest().readUInt32BE() % (modulus - 1));
  return () => {
    state = (state * 48_271) % modulus;
    return state / modulus;
  };
}
