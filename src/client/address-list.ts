import { describeFailure, isAuthenticationFailure, isPassingFailure, type Peer } from "../rpc/call-failure.js";
import type { Connections } from "../rpc/connections.js";
import { isCallFailure, method } from "../rpc/method.js";

/** How long one address has to answer before the next is asked too. */
const HEAD_START_MS = 100;
const PROBE_TIMEOUT_MS = 2000;

const IGNORED = { encode: () => ({ finish: () => new Uint8Array() }), decode: () => undefined };
const PROBE = method<undefined, undefined, never, undefined>("/grpc.health.v1.Health/Check", IGNORED, IGNORED, "unary");

/**
 * Processes that all serve the same. A client keeps to one until an attempt there fails, and then takes the next that
 * answers. It asks first, since a call to a host that is silent would wait for minutes.
 */
export class AddressList {
  readonly #addresses: readonly string[];
  readonly #connections: Connections;
  readonly #peer: Peer;
  #chosen: string | undefined;
  #choosing: Promise<string> | undefined;
  /** The index that a search begins at. */
  #next = 0;

  constructor(addresses: readonly string[], connections: Connections, peer: Peer) {
    this.#addresses = addresses;
    this.#connections = connections;
    this.#peer = peer;
  }

  readonly locate = (): string | Promise<string> => {
    if (this.#chosen !== undefined) return this.#chosen;
    this.#choosing ??= this.#choose().finally(() => {
      this.#choosing = undefined;
    });
    return this.#choosing;
  };

  readonly passOver = (address: string): void => {
    if (address !== this.#chosen) return;
    this.#chosen = undefined;
    this.#next = this.#addresses.indexOf(address) + 1;
  };

  async #choose(): Promise<string> {
    const inTurn = [...this.#addresses.slice(this.#next), ...this.#addresses.slice(0, this.#next)];
    const probes: Promise<string>[] = [];
    for (const address of inTurn) {
      probes.push(this.#probe(address));
      if (await answersSoon(probes)) break;
    }
    this.#chosen = await Promise.any(probes).catch(({ errors }: AggregateError) => {
      throw new Error(`none of the ${inTurn.length} addresses answers: ${errors[0].message}`);
    });
    return this.#chosen;
  }

  /** A refusal is an answer too, and is left for the real call to explain. */
  async #probe(address: string): Promise<string> {
    await this.#connections.call(address, PROBE, undefined, PROBE_TIMEOUT_MS).catch((error: unknown) => {
      if (!isCallFailure(error)) throw error;
      if (isPassingFailure(error) && !isAuthenticationFailure(error)) {
        throw new Error(describeFailure(error, address, this.#peer));
      }
    });
    return address;
  }
}

/** False once the last probe has failed or had its head start, unless any has been answered by then. */
function answersSoon(probes: readonly Promise<string>[]): Promise<boolean> {
  let timer: NodeJS.Timeout | undefined;
  return new Promise<boolean>((resolve) => {
    timer = setTimeout(resolve, HEAD_START_MS, false);
    for (const probe of probes) {
      probe.then(
        () => resolve(true),
        () => probe === probes.at(-1) && resolve(false),
      );
    }
  }).finally(() => clearTimeout(timer));
}
