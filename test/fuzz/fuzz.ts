import fc from "fast-check";

// FUZZ_SCALE=100 FUZZ_SEED=7 npx vitest run test/fuzz --testTimeout 0
const SCALE = Number(process.env.FUZZ_SCALE ?? 1);
const SEED = Number(process.env.FUZZ_SEED ?? 1);

export function fuzz(runs: number, property, options = {}) {
  return fc.assert(property, { seed: SEED, numRuns: Math.ceil(runs * SCALE), ...options });
}

/** Where to cut, how much, and what to put there. */
const editsWith = (piece) => fc.array(fc.tuple(fc.nat(), fc.nat(3), piece), { minLength: 1, maxLength: 3 });

export function garbledText(text: fc.Arbitrary<string>, pieces: readonly string[]): fc.Arbitrary<string> {
  return fc.tuple(text, editsWith(fc.constantFrom("", ...pieces))).map(([whole, edits]) =>
    edits.reduce((sofar, [place, cut, piece]) => {
      const at = place % (sofar.length + 1);
      return sofar.slice(0, at) + piece + sofar.slice(at + cut);
    }, whole),
  );
}

/** The codec's tags and the ends of the ranges lead furthest into a reader. */
const byte = fc.oneof(fc.nat(255), fc.integer({ min: 0xc0, max: 0xd1 }), fc.constantFrom(0, 1, 0x7f, 0x80, 0xff));
export const byteEdits = editsWith(fc.array(byte, { maxLength: 4 }));

export function garble(whole: Uint8Array, edits): Buffer {
  return edits.reduce((sofar, [place, cut, piece]) => {
    const at = place % (sofar.length + 1);
    return Buffer.concat([sofar.subarray(0, at), Buffer.from(piece), sofar.subarray(at + cut)]);
  }, Buffer.from(whole));
}

export const REFUSED = Symbol("refused");

/** What `read` gives, or `REFUSED` if it throws an error that `isClear`. Any other error fails the test. */
export function unlessRefused(isClear: (error) => boolean, read: () => unknown) {
  try {
    return read();
  } catch (error) {
    if (isClear(error)) return REFUSED;
    throw error;
  }
}
