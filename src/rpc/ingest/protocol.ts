import { millrace } from "../../generated/rpc.js";
import { type MessageType, method } from "../method.js";

const { SendResponse } = millrace.v1;

/** The trailer that holds the index of the record for which a request was refused. */
export const RECORD_TRAILER = "millrace-record";
/** The trailer of a failed stream that holds its totals of answers, accepted records and duplicates. */
export const ANSWERED_TRAILER = "millrace-answered";

/** Requests pass as bytes, so that they are resent and forwarded without being encoded again. */
const ENCODED: MessageType<Uint8Array, Uint8Array> = {
  encode: (bytes) => ({ finish: () => bytes }),
  decode: (bytes) => bytes,
};

export const SEND = method("/millrace.v1.Ingest/Send", ENCODED, SendResponse, "unary");
export const SEND_STREAM = method("/millrace.v1.Ingest/SendStream", ENCODED, SendResponse, "duplex");
