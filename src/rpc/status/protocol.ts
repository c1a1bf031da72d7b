import { millrace } from "../../generated/rpc.js";
import { method } from "../method.js";

const { DescribeRequest, DescribeResponse, WhyRequest, WhyResponse } = millrace.v1;
const { GetVitalsRequest, GetVitalsResponse, DescribeKeyRequest, DescribeKeyResponse } = millrace.internal.v1;
const VITALS = "/millrace.internal.v1.Vitals";

export const DESCRIBE = method("/millrace.v1.Status/Describe", DescribeRequest, DescribeResponse, "unary");
export const WHY = method("/millrace.v1.Status/Why", WhyRequest, WhyResponse, "unary");
export const GET_VITALS = method(`${VITALS}/GetVitals`, GetVitalsRequest, GetVitalsResponse, "unary");
export const DESCRIBE_KEY = method(`${VITALS}/DescribeKey`, DescribeKeyRequest, DescribeKeyResponse, "unary");

/** The `DescribeResponse` of status.proto with plain numbers. The fields are explained there. */
export interface JobSummary {
  readonly job: string;
  readonly shards: ShardSummary[];
  readonly stages: StageSummary[];
}

export type ShardSummary = { readonly name: string; readonly address: string } & (
  | { readonly up: false; readonly problem: string }
  | {
      readonly up: true;
      readonly epoch: number;
      readonly commit: number;
      readonly backlogBundles: number;
      readonly backlogBytes: number;
      readonly stages: StageSummary[];
    }
);

export interface StageSummary {
  readonly name: string;
  readonly kind: string;
  readonly received: number;
  readonly produced: Record<string, number>;
  readonly watermark: number;
  readonly idle: boolean;
  readonly partial: boolean;
}
