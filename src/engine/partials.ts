import { Decoder } from "../state/codec/decoder.js";
import { Encoder } from "../state/codec/encoder.js";
import { slotOf } from "../state/slots.js";
import { handlerError, show } from "./handler-error.js";
import { holdsSlot, type SlotRange } from "./sharding.js";

export interface PartialsByKey {
  readonly size: number;
  readonly isInKeyOrder: boolean;
  forEach(visit: (partial: unknown, key: string) => void): void;
}

/** The `Partials` of shard.proto. Within a stage that has one shard, they are not encoded. */
export interface Partials<ByKey = Uint8Array | PartialsByKey> {
  readonly group: number;
  readonly due: number;
  readonly recordCount: number;
  readonly byKey: ByKey;
  readonly claims?: Uint8Array | undefined;
}

export function forEachPartial({ byKey }: Partials, visit: (partial: unknown, key: string) => void): void {
  if (!(byKey instanceof Uint8Array)) byKey.forEach(visit);
  else {
    for (const decoder = new Decoder(byKey); !decoder.done; ) {
      const key = decoder.read() as string;
      visit(decoder.read(), key);
    }
  }
}

export function encodePartial(encoder: Encoder, stage: string, key: string, partial: unknown): void {
  try {
    encoder.write(key);
    encoder.write(partial);
  } catch (error) {
    throw handlerError(`stage ${JSON.stringify(stage)}`, key, `partial ${show(partial)}`, error);
  }
}

export function encodedPartials({ byKey }: Partials, stage: string): Uint8Array {
  if (byKey instanceof Uint8Array) return byKey;
  const encoder = new Encoder();
  byKey.forEach((partial, key) => {
    encodePartial(encoder, stage, key, partial);
  });
  return new Uint8Array(encoder.take());
}

/** Those of the keys in a range, which may be none. The count of records stays as it is. */
export function partialsWithin(partials: Partials, slots: SlotRange): Partials<Uint8Array> {
  const encoder = new Encoder();
  forEachPartial(partials, (partial, key) => {
    if (!holdsSlot(slots, slotOf(key))) return;
    encoder.write(key);
    encoder.write(partial);
  });
  return { ...partials, byKey: new Uint8Array(encoder.take()) };
}
