import { Decoder } from "../state/codec/decoder.js";
import { Encoder } from "../state/codec/encoder.js";
import { slotOf } from "../state/slots.js";
import type { Partials } from "./bundle.js";
import { holdsSlot, type SlotRange } from "./sharding.js";

export function forEachPartial({ byKey }: Partials, visit: (partial: unknown, key: string) => void): void {
  if (!(byKey instanceof Uint8Array)) byKey.forEach(visit);
  else {
    for (const decoder = new Decoder(byKey); !decoder.done; ) {
      const key = decoder.read() as string;
      visit(decoder.read(), key);
    }
  }
}

/** In a form that state can hold. */
export function storable({ byKey }: Partials): Uint8Array | ReadonlyMap<string, unknown> {
  if (byKey instanceof Uint8Array || byKey instanceof Map) return byKey;
  const map = new Map<string, unknown>();
  byKey.forEach((partial, key) => {
    map.set(key, partial);
  });
  return map;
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
