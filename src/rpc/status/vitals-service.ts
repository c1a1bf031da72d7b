import { status } from "@grpc/grpc-js";
import type { millrace } from "../../generated/rpc.js";
import { MillraceError, messageOf } from "../../model/errors.js";
import { vitalsJson } from "../../vitals/vitals-json.js";
import { RpcError, type RpcService, unary } from "../method.js";
import type { ServedJob } from "../served-job.js";
import { DESCRIBE_KEY, GET_VITALS, WHY } from "./protocol.js";

/** `Status.Why` and the internal `Vitals` service, which rest on the same readings. */
export function vitalsMethods({ probe, witness, topology }: ServedJob): RpcService {
  const why = unary(async ({ stage }: millrace.v1.WhyRequest) => {
    const { explain } = await import("../../vitals/explain.js");
    return explain(await probe.vitals(), stage || undefined);
  });
  const getVitals = unary(async ({ localOnly }: millrace.internal.v1.GetVitalsRequest) => ({
    json: vitalsJson(await (localOnly ? witness.testify() : probe.vitals())),
  }));
  const describeKey = unary(async ({ shard, stage, key }: millrace.internal.v1.DescribeKeyRequest) => {
    const isKeyed = topology.stages.some(({ name, kind }) => name === stage && kind === "computation");
    try {
      return {
        json: vitalsJson(await (shard && isKeyed ? witness.describeKey(shard, stage, key) : probe.key(stage, key))),
      };
    } catch (error) {
      throw MillraceError.is(error) ? error : new RpcError(status.UNAVAILABLE, messageOf(error));
    }
  });
  return {
    definition: { why: WHY, getVitals: GET_VITALS, describeKey: DESCRIBE_KEY },
    implementation: { why, getVitals, describeKey },
  };
}
