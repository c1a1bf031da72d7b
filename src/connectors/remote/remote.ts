import { jsonText } from "../../formats/output/json-text.js";
import type { Computation, NoOutputs } from "../../model/computation.js";
import { type Duration, durationMs } from "../../model/duration.js";
import { checkOptionNames, misuse } from "../../model/options.js";
import type { RemoteComputation, RemoteConnection } from "../../model/remote.js";
import { parseAddress } from "../../rpc/address.js";
import { fromExactJsonText } from "../../rpc/json-value.js";
import type { Security } from "../../rpc/security.js";

const LONGEST_TIMEOUT_MS = 86_400_000;

/**
 * @example
 * remote("scorer:7500", { ordered: true, timeout: "5s", security: { token } });
 */
export interface RemoteOptions {
  /** Records and timers reach the service in event-time order, one of a key at a time. */
  readonly ordered?: boolean;
  /** `"discard"` skips the timers that are left when the input ends. */
  readonly timersAtEnd?: "fire" | "discard";
  /** How long a call may take before it is made again, with half of its inputs. The default is 30 seconds. */
  readonly timeout?: Duration;
  readonly security?: Security;
}

/**
 * A computation whose handlers run in another process: a `Computation` service in any language, or `serve`. The
 * job keeps the state and timers, and commits each reply exactly once. Values cross as JSON.
 *
 * @example
 * byUser.process("score", remote<Click, Score>("127.0.0.1:7500")).write("scores", fileSink("scores.ndjson"));
 */
export function remote<In, Out, Outputs = NoOutputs>(
  address: string,
  options: RemoteOptions = {},
): Computation<In, Out, unknown, Outputs> {
  const { ordered = false, timersAtEnd, timeout = "30s", security } = options;
  const owner = `remote(${JSON.stringify(address)})`;
  const refuse = (problem: string): never => {
    throw misuse(owner, problem);
  };
  checkOptionNames(owner, options, ["ordered", "timersAtEnd", "timeout", "security"], ["ordered"]);
  if (parseAddress(address).port === 0) refuse("give the port that the service listens on, not 0");

  if (![undefined, "fire", "discard"].includes(timersAtEnd)) refuse('timersAtEnd must be "fire" or "discard"');
  const timeoutMs = durationMs(timeout, "timeout");
  if (timeoutMs === 0 || timeoutMs > LONGEST_TIMEOUT_MS) refuse("timeout must be from 1ms to 1d");
  const computation: RemoteComputation<In, Out, Outputs> = {
    ordered,
    timersAtEnd,
    processRecord: () => refuse("its handlers are in the service; pass it to stream.process as it is"),
    remoteService: {
      address,
      timeoutMs,
      toJson: jsonText,
      fromJson: fromExactJsonText,
      connect: () => connectOnUse(address, security),
    },
  };
  return computation;
}

/** gRPC takes long to load, so that is left to the first call. */
function connectOnUse(address: string, security: Security | undefined): RemoteConnection {
  let client: RemoteConnection | undefined;
  return {
    async call(batch, signal): ReturnType<RemoteConnection["call"]> {
      if (client === undefined) {
        const { ComputationClient } = await import("../../rpc/computation/client.js");
        signal.throwIfAborted();
        client = new ComputationClient(address, security);
      }
      return client.call(batch, signal);
    },
    close: () => client?.close(),
  };
}
