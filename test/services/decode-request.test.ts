import fc from "fast-check";
import { expect, test } from "vitest";
import { millrace } from "../../src/generated/rpc.js";
import { decodePlainly, decodeRequest, scanRequest } from "../../src/rpc/ingest/decode-request.js";

const text = fc.oneof(fc.string({ maxLength: 200, size: "max" }), fc.string({ unit: "binary" }));
const request = fc
  .record(
    {
      source: text,
      producer: text,
      sequence: fc.maxSafeNat(),
      watermarkMs: fc.maxSafeInteger(),
      records: fc.array(fc.record({ id: text, json: text, timestampMs: fc.maxSafeInteger() }, { requiredKeys: [] })),
    },
    { requiredKeys: [], noNullPrototype: true },
  )
  .map((message) => millrace.v1.SendRequest.encode(message).finish());

function spelt({ ids, jsons, timestamps, ...rest }) {
  return { ...rest, records: Array.from(jsons, (_, index) => [ids.at(index), jsons.at(index), timestamps[index]]) };
}

test("the fast path takes every request of JSON text, and agrees with the plain one", () => {
  const property = fc.property(request, (bytes) => {
    expect(spelt(scanRequest(bytes))).toEqual(spelt(decodePlainly(bytes)));
  });
  fc.assert(property, { seed: 1, numRuns: 500, endOnFailure: true });
});

test("a damaged request is refused, or read as the plain path reads it", () => {
  const property = fc.property(request, fc.nat(), fc.nat(255), (bytes, at, byte) => {
    const damaged = Buffer.from(bytes);
    damaged[at % damaged.length] = byte;
    let expected: unknown;
    try {
      expected = spelt(decodePlainly(damaged));
    } catch {
      expect(() => decodeRequest(damaged)).toThrow(expect.objectContaining({ status: "INVALID_ARGUMENT" }));
      return;
    }
    expect(spelt(decodeRequest(damaged))).toEqual(expected);
  });
  fc.assert(property, { seed: 1, numRuns: 3000, endOnFailure: true });
});
