import { expect, test } from "vitest";
import { crc32 } from "../../src/state/crc32.js";

test("a checksum is the same however its bytes are cut, and so whichever code takes them", () => {
  expect(crc32(Buffer.from("123456789"))).toBe(0xcbf43926);
  const bytes = Uint8Array.from({ length: 400 }, (_, index) => index * 37);
  const whole = crc32(bytes);
  for (let cut = 0; cut <= bytes.length; cut++) {
    expect(crc32(bytes.subarray(cut), crc32(bytes.subarray(0, cut)))).toBe(whole);
  }
});
