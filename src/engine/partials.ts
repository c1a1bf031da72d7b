import { Decoder } from "../state/codec/decoder.js";
import type { Partials } from "./bundle.js";

export function forEachPartial({ byKey }: Partials, visit: (partial: unknown, key: string) => void): void {
  if (!(byKey instanceof Uint8Array)) byKey.forEach(visit);
  else {
    for (const decoder = new Decoder(byKey); !decoder.done; ) {
      const key = decoder.read() as string;
      visit(decoder.read(), key);
    }
  }
}
