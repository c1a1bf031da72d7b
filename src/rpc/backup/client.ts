import type { millrace } from "../../generated/rpc.js";
import { MillraceError } from "../../model/errors.js";
import { describeFailure } from "../call-failure.js";
import { Connections } from "../connections.js";
import { isCallFailure } from "../method.js";
import type { Security } from "../security.js";
import { TAKE } from "./protocol.js";

/** The bytes of a backup of the job that listens at `address`. */
export async function* fetchBackup(address: string, security: Security): AsyncGenerator<Uint8Array> {
  const connections = new Connections(security);
  const call = connections.serverStream(address, TAKE, {});
  try {
    for await (const { data } of call as AsyncIterable<millrace.v1.TakeResponse>) yield data;
  } catch (error) {
    if (!isCallFailure(error)) throw error;
    throw new MillraceError("FIX_INPUT", `no backup was made: ${describeFailure(error, address)}`, { cause: error });
  } finally {
    call.cancel();
    connections.close();
  }
}
