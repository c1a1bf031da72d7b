import type { Source } from "../model/source.js";

/**
 * How calls are protected. A job's processes use the same settings to serve and to call each other. To listen on
 * anything but loopback takes a `token`, mutual TLS, or `insecure`.
 *
 * @example
 * await app.run({ listen: "0.0.0.0:7400", security: { token: process.env.MILLRACE_TOKEN } });
 */
export interface Security {
  /** Sent and required as `authorization: Bearer TOKEN`. Without `tls` it crosses the network as plain text. */
  readonly token?: string;
  /** Paths of PEM files. */
  readonly tls?: {
    /** This end's certificate. A server needs one; a client, only for mutual TLS. */
    readonly cert?: string;
    /** The private key of `cert`. */
    readonly key?: string;
    /** The authority that signed the other end's certificate. A server that has one asks every client for theirs. */
    readonly ca?: string;
  };
  /** Lets anyone who can reach the address call it. */
  readonly insecure?: boolean;
}

/** A source with a port of its own, which is protected as the job's are. */
export interface ListeningSource<T> extends Source<T> {
  securedBy(security: Security): Source<T>;
}
