import type { Computation } from "../../model/computation.js";
import { checkOptionNames, misuse } from "../../model/options.js";
import { serviceOf } from "../../model/remote.js";
import type { AnyComputation } from "../../model/topology.js";
import type { Security } from "../../rpc/security.js";

/**
 * @example
 * await serve(score, { listen: "0.0.0.0:7500", security: { token } });
 */
export interface ServeOptions {
  /** HOST:PORT. The default is a free port on 127.0.0.1. Anything but loopback needs `security`. */
  readonly listen?: string;
  readonly security?: Security;
}

/**
 * @example
 * const server = await serve(score);
 * byUser.process("score", remote(server.address));
 */
export interface ComputationServer {
  /** HOST:PORT, for `remote`. */
  readonly address: string;
  /** Jobs that use the service wait until it is back. */
  close(): Promise<void>;
}

/**
 * Runs a computation as a `Computation` service, for `remote` stages to call. It keeps nothing, so it can be
 * restarted, replaced and replicated while they run.
 *
 * @example
 * const { address } = await serve(score, { listen: "127.0.0.1:7500" });
 */
export async function serve<In, Out, State, Outputs>(
  computation: Computation<In, Out, State, Outputs>,
  options: ServeOptions = {},
): Promise<ComputationServer> {
  checkOptionNames("serve", options, ["listen", "security"]);
  const { listen = "127.0.0.1:0", security } = options;
  const handlers = computation as AnyComputation;
  const objection = objectionTo(handlers);
  if (objection !== undefined) throw misuse("serve", objection);
  const { startServer } = await import("../../rpc/server.js");
  const { computationService } = await import("../../rpc/computation/service.js");
  return startServer({ listen, security, services: [computationService(handlers)] });
}

function objectionTo(computation: AnyComputation): string | undefined {
  if (typeof computation?.processRecord !== "function") return "give it a computation, with a processRecord function";
  if (serviceOf(computation)) return "that computation is already remote; call its service directly";
  if (computation.timersAtEnd === "drain") return 'a remote stage cannot drain its timers; use timersAtEnd: "fire"';
  if (typeof computation.ordered !== "function") return undefined;
  return "the job decides which records wait, and cannot call an `ordered` function; use ordered: true";
}
