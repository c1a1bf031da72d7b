import { messageOf } from "../model/errors.js";
import { isTime } from "../model/record.js";
import {
  type HandlerResult,
  type KeyResult,
  type KeyWork,
  REMOTE_LIMITS,
  type RemoteService,
} from "../model/remote.js";
import { MAIN_OUTPUT } from "../model/topology.js";
import { show } from "./handler-error.js";
import { type Answer, serviceError } from "./remote-caller.js";

/** What one handler did, with its values read. */
export interface Effects extends Omit<HandlerResult, "outputs"> {
  readonly outputs: readonly { readonly output: string; readonly value: unknown; readonly timestamp?: number }[];
}

export interface KeyEffects extends Omit<KeyResult, "results"> {
  readonly watermark: number;
  /** One for each of the key's inputs, the last first. */
  readonly effects: Effects[];
}

/** A reply is checked as a whole before any of it is used: a fault in it is the service's, and no record's. */
export function readReply({ batch, reply }: Answer, service: RemoteService, subject: string): Map<string, KeyEffects> {
  const malformed = (fault: string): Error => serviceError(`${subject} gave a malformed reply: ${fault}`);
  if (reply.keys.length !== batch.keys.length) {
    throw malformed(`it has ${reply.keys.length} keys, and the request had ${batch.keys.length}`);
  }
  return new Map(
    batch.keys.map((work, index) => {
      try {
        return [work.key, readKey(work, reply.keys[index]!, service)];
      } catch (error) {
        throw malformed(`for key ${show(work.key)}, ${messageOf(error)}`);
      }
    }),
  );
}

function readKey(work: KeyWork, { key, state, viewJson, results }: KeyResult, service: RemoteService): KeyEffects {
  if (key !== work.key) throw new Error(`it has key ${show(key)}; keep the order of the request`);
  if (results.length !== work.inputs.length) {
    throw new Error(`it has ${results.length} results for ${work.inputs.length} inputs`);
  }
  if (state.length > REMOTE_LIMITS.stateBytes) {
    throw new Error(`the state has ${state.length} bytes, and the limit is ${REMOTE_LIMITS.stateBytes}`);
  }
  if (viewJson !== "") readJson(viewJson, "view_json", service);
  const effects = results.map((result) => readResult(result, service)).reverse();
  return { key, state, viewJson, watermark: work.watermark, effects };
}

function readResult({ outputs, timers, error }: HandlerResult, service: RemoteService): Effects {
  if (error) return { outputs: [], timers: [], error };
  for (const { tag, time, clear } of timers) {
    if (!clear && !isTime(time)) throw notATime(`the time of timer ${show(tag)}`, time);
    if (Buffer.byteLength(tag) > REMOTE_LIMITS.tagBytes) {
      throw new Error(`a timer's tag is longer than the limit of ${REMOTE_LIMITS.tagBytes} bytes`);
    }
  }
  return {
    timers,
    outputs: outputs.map(({ output, valueJson, timestamp }) => {
      if (timestamp !== undefined && !isTime(timestamp)) throw notATime("an output's timestamp", timestamp);
      return { output: output || MAIN_OUTPUT, value: readJson(valueJson, "value_json", service), timestamp };
    }),
  };
}

function readJson(text: string, field: string, service: RemoteService): unknown {
  try {
    return service.fromJson(text);
  } catch (error) {
    throw new Error(`${field} is ${show(text)} (${messageOf(error)})`);
  }
}

function notATime(what: string, time: number): Error {
  return new Error(`${what} is ${time}, which is not milliseconds in the range of a Date`);
}
