import { afterAll, beforeAll } from "vitest";
import { REAL_BROKERS, startMock, startModel, startReal } from "./brokers.js";

const REAL = REAL_BROKERS ? [["a real broker", startReal]] : [];
/** For `describe.each`. */
export const ANY_BROKER = [["librdkafka's mock", startMock], ...REAL];
/** The mock accepts transactions, but neither hides what was aborted, nor fences, nor keeps their offsets. */
export const TRANSACTIONAL_BROKER = [["the model on a socket", startModel], ...REAL];

/** Starts a broker for the tests of the current group. */
export function useBroker(start) {
  let broker = null;
  beforeAll(async () => {
    broker = await start();
  });
  afterAll(() => broker?.close());
  return () => broker;
}
