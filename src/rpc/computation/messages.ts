import { millrace } from "../../generated/rpc.js";
import type { Timer } from "../../model/record.js";
import type { HandlerInput, HandlerResult, RemoteBatch, RemoteReply } from "../../model/remote.js";
import { method } from "../method.js";

const { ProcessRequest, ProcessResponse } = millrace.v1;

export const PROCESS = method("/millrace.v1.Computation/Process", ProcessRequest, ProcessResponse, "unary");

// Between the messages of computation.proto and their plain forms. 64-bit fields decode as objects, hence `Number`.

export function requestOf({ now, ...batch }: RemoteBatch): millrace.v1.IProcessRequest {
  const keys = batch.keys.map(({ watermark, ...work }) => ({
    ...work,
    watermarkMs: watermark,
    inputs: work.inputs.map(({ valueJson, timer, timestamp, due }) => ({
      valueJson,
      timer: timer && timerMessage(timer),
      timestampMs: timestamp,
      dueMs: due,
    })),
  }));
  return { ...batch, nowMs: now, keys };
}

export function batchFrom(request: millrace.v1.ProcessRequest): RemoteBatch {
  const { stage, ordered, discardsTimersAtEnd } = request;
  const keys = request.keys.map((work) => ({
    key: work.key!,
    state: work.state!,
    watermark: work.watermarkMs!,
    inputs: work.inputs!.map(inputFrom),
  }));
  return { stage, ordered, discardsTimersAtEnd, now: Number(request.nowMs), keys };
}

export function responseOf(reply: RemoteReply): millrace.v1.IProcessResponse {
  const keys = reply.keys.map((result) => ({
    ...result,
    results: result.results.map(({ outputs, timers, error }) => ({
      outputs: outputs.map(({ valueJson, output, timestamp }) => ({ valueJson, output, timestampMs: timestamp })),
      timers: timers.map((change) => ({ ...timerMessage(change), clear: change.clear })),
      error,
    })),
  }));
  return { keys };
}

export function replyFrom(response: millrace.v1.ProcessResponse): RemoteReply {
  const keys = response.keys.map((result) => ({
    key: result.key!,
    state: result.state!,
    viewJson: result.viewJson!,
    results: result.results!.map(resultFrom),
  }));
  return { keys };
}

function inputFrom({ valueJson, timer, timestampMs, dueMs }: millrace.v1.IHandlerInput): HandlerInput {
  const times = { timestamp: Number(timestampMs), due: Number(dueMs) };
  return timer ? { timer: timerFrom(timer), ...times } : { valueJson: valueJson ?? "", ...times };
}

function resultFrom({ outputs, timers, error }: millrace.v1.IHandlerResult): HandlerResult {
  return {
    outputs: outputs!.map((output) => ({
      valueJson: output.valueJson!,
      output: output.output!,
      timestamp: Object.hasOwn(output, "timestampMs") ? Number(output.timestampMs) : undefined,
    })),
    timers: timers!.map((change) => ({ ...timerFrom(change), clear: change.clear! })),
    error: error ? { message: error.message!, stack: error.stack! } : undefined,
  };
}

function timerMessage({ tag, time, domain }: Timer): millrace.v1.IFiredTimer {
  return { tag, timeMs: time, wall: domain === "wall" };
}

function timerFrom({ tag, timeMs, wall }: millrace.v1.IFiredTimer): Timer {
  return { tag: tag!, time: Number(timeMs), domain: wall ? "wall" : "event" };
}
