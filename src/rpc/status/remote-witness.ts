import type { Witness } from "../../vitals/witness.js";
import { describeFailure } from "../call-failure.js";
import type { Connections } from "../connections.js";
import { isCallFailure } from "../method.js";
import { DESCRIBE_KEY, GET_VITALS } from "./protocol.js";

/** Whoever asks gives up sooner. This only ends the call. */
const TIMEOUT_MS = 10_000;

/** Another process of the job. Its failures are told in words. */
export function remoteWitness(connections: Connections, address: string): Witness {
  const parse = <Answer>({ json }: { json: string }): Answer => JSON.parse(json) as Answer;
  const explain = (error: unknown): never => {
    throw isCallFailure(error) ? new Error(describeFailure(error, address), { cause: error }) : error;
  };
  return {
    testify: async () =>
      parse(await connections.call(address, GET_VITALS, { localOnly: true }, TIMEOUT_MS).catch(explain)),
    describeKey: async (shard, stage, key) =>
      parse(await connections.call(address, DESCRIBE_KEY, { shard, stage, key }, TIMEOUT_MS).catch(explain)),
  };
}
