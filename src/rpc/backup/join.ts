import { status } from "@grpc/grpc-js";
import { LocalParticipant, type Participant } from "../../backup/participant.js";
import type { millrace } from "../../generated/rpc.js";
import { RpcError } from "../method.js";
import type { ServedJob } from "../served-job.js";
import { type JoinCall, Step } from "./protocol.js";

/** Has this process's shards take part in a cut, step by step, until the call ends. */
export async function join(call: JoinCall, job: ServedJob): Promise<void> {
  const participant = new LocalParticipant(job.localShards);
  let reached = Step.STEP_UNSPECIFIED;
  try {
    // Destroying the call would keep the status of a failure from leaving.
    for await (const { step } of call.iterator({
      destroyOnReturn: false,
    }) as AsyncIterable<millrace.internal.v1.JoinRequest>) {
      const isRepeatable = step === Step.STEP_UNSPECIFIED || step === Step.STEP_READ;
      if (step !== reached + 1 && !(step === reached && isRepeatable)) {
        throw new RpcError(status.INVALID_ARGUMENT, "the steps of a cut are hold, release and read, in that order");
      }
      reached = step;
      const response = await carryOut(step, participant);
      if (!call.destroyed) call.write(response);
    }
  } finally {
    await participant.close();
  }
}

async function carryOut(
  step: millrace.internal.v1.JoinRequest.Step,
  participant: Participant,
): Promise<millrace.internal.v1.IJoinResponse> {
  if (step === Step.STEP_HOLD) return { part: await participant.hold() };
  if (step === Step.STEP_READ) return { page: await participant.read() };
  if (step === Step.STEP_RELEASE) await participant.release();
  return {};
}
