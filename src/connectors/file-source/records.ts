import type { Decoded, Decoder } from "../../formats/input/decoder.js";
import type { SourceBatch } from "../../model/source.js";

/** A decoded slice as a batch, but for its position. */
export function recordsOf<T>(
  decoded: Decoded<T>,
  decoder: Decoder<T>,
  hasEventTime: boolean,
): Omit<SourceBatch<T>, "position"> {
  const { slice } = decoded;
  return {
    values: slice.values,
    packed: slice.packed,
    ...(hasEventTime && { timestamps: slice.timestamps }),
    rejects: slice.rejects,
    sizeBytes: decoded.consumedBytes,
    locate(index) {
      const { start, end, line } = slice.placeOf(index);
      return { file: slice.file, line, text: slice.textOf(start, end) };
    },
    ...(decoder.leavesFieldsOut && { whole: (index: number) => decoder.whole(decoded, index) }),
  };
}
