import type { Command } from "commander";
import type { Security } from "../rpc/security.js";
import { flag } from "./flags.js";

export interface SecurityFlags {
  readonly token?: string;
  readonly tlsCert?: string;
  readonly tlsKey?: string;
  readonly tlsCa?: string;
  readonly insecure?: boolean;
}

/** For a command that listens. */
export function addSecurityFlags(command: Command): Command {
  return addCredentialFlags(command).option("--insecure", "listen beyond loopback with no token or mutual TLS");
}

/** For a command that only calls. */
export function addCredentialFlags(command: Command): Command {
  return command
    .optionsGroup("Security:")
    .addOption(flag("--token <token>", "the secret that every call carries (or set MILLRACE_TOKEN)"))
    .addOption(flag("--tls-cert <file>", "this end's certificate, in PEM form"))
    .addOption(flag("--tls-key <file>", "its private key"))
    .addOption(flag("--tls-ca <file>", "the authority that signed the other end's certificate"));
}

export function securityFrom({ token, tlsCert, tlsKey, tlsCa, insecure }: SecurityFlags): Security {
  const hasTls = (tlsCert ?? tlsKey ?? tlsCa) !== undefined;
  return {
    token: token ?? (process.env.MILLRACE_TOKEN || undefined),
    tls: hasTls ? { cert: tlsCert, key: tlsKey, ca: tlsCa } : undefined,
    insecure,
  };
}
