import { createPrivateKey, X509Certificate } from "node:crypto";
import { readFileSync } from "node:fs";
import { MillraceError, messageOf } from "../model/errors.js";
import type { Security } from "./security.js";

/** The contents of the PEM files. */
export interface TlsFiles {
  readonly own: { readonly cert: Buffer; readonly key: Buffer } | undefined;
  readonly ca: Buffer | undefined;
}

/** Checks the files now, since a mistake in them would otherwise show only as connections that fail. */
export function readTlsFiles({ cert, key, ca }: NonNullable<Security["tls"]>): TlsFiles {
  if ((cert === undefined) !== (key === undefined)) {
    throw mistake("a TLS certificate and its key go together; give both --tls-cert and --tls-key");
  }
  return {
    own: cert === undefined || key === undefined ? undefined : readPair(cert, key),
    ca: ca === undefined ? undefined : readPem(ca, "--tls-ca", "a certificate", certificateIn).pem,
  };
}

export function readServerTls(tls: NonNullable<Security["tls"]>): TlsFiles & { readonly own: object } {
  const { own, ca } = readTlsFiles(tls);
  if (own === undefined) throw mistake("to listen with TLS, give --tls-cert and --tls-key");
  return { own, ca };
}

function readPair(certPath: string, keyPath: string): TlsFiles["own"] {
  const cert = readPem(certPath, "--tls-cert", "a certificate", certificateIn);
  const key = readPem(keyPath, "--tls-key", "a private key with no passphrase", createPrivateKey);
  if (!cert.parsed.checkPrivateKey(key.parsed)) {
    throw mistake(`${keyPath} (--tls-key) is not the key of the certificate ${certPath} (--tls-cert)`);
  }
  if (Date.parse(cert.parsed.validTo) < Date.now()) {
    throw mistake(`${certPath} (--tls-cert) expired on ${cert.parsed.validTo}; renew it`);
  }
  return { cert: cert.pem, key: key.pem };
}

function readPem<T>(path: string, flag: string, what: string, parse: (pem: string) => T): { pem: Buffer; parsed: T } {
  let pem: Buffer;
  try {
    pem = readFileSync(path);
  } catch (error) {
    throw mistake(`cannot read ${path} (${flag}): ${messageOf(error)}`, error);
  }
  try {
    return { pem, parsed: parse(pem.toString()) };
  } catch (error) {
    throw mistake(`${path} (${flag}) does not hold ${what} in PEM form`, error);
  }
}

function certificateIn(pem: string): X509Certificate {
  return new X509Certificate(pem);
}

function mistake(message: string, cause?: unknown): MillraceError {
  return new MillraceError("FIX_USAGE", message, { cause });
}
