import { type ErrorCode, MillraceError } from "../../model/errors.js";
import { Secrets } from "../kit/secrets.js";
import type { AwsConnection } from "./connection.js";

interface AwsError extends Error {
  readonly code?: string;
  readonly $metadata?: { readonly httpStatusCode?: number; readonly clockSkewCorrected?: boolean };
}

/** Errors that pass, although their status blames the caller. */
const PASSING_NAMES = new Set([
  "ConditionalRequestConflict",
  "ExpiredNextTokenException",
  "KMSThrottlingException",
  "LimitExceededException",
  "OperationAborted",
  "ProvisionedThroughputExceededException",
  "RequestTimeTooSkewed",
  "RequestTimeout",
  "ResourceInUseException",
  "ThrottlingException",
  "TimeoutError",
]);
const PASSING_STATUSES = new Set([408, 429, 500, 502, 503, 504]);
const NETWORK_CODE = /^E(CONN|HOST|NET|PIPE|TIMEDOUT|NOTFOUND|AI_AGAIN|ADDRNOTAVAIL|RR_STREAM_PREMATURE_CLOSE)/;

const ADVICE: readonly (readonly [pattern: RegExp, advice: string])[] = [
  [/Region is missing/, "set AWS_REGION, or the option `region`"],
  [/^CredentialsProviderError/, "set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"],
  [/^(AccessDenied|KMSAccessDenied)/, "allow this in the role's policy"],
  [/^(InvalidAccessKeyId|UnrecognizedClient|ExpiredToken|\w*Signature)/, "check the credentials"],
  [/^(NoSuchBucket|ResourceNotFound|PermanentRedirect)/, "check the name and the region"],
];

/** A failure that will pass. Like any error but a `MillraceError`, it makes a source or sink try again. */
export class Outage extends Error {}

export function statusOf(error: unknown): number | undefined {
  return (error as AwsError).$metadata?.httpStatusCode;
}

export function nameOf(error: unknown): string {
  return (error as AwsError).name;
}

/** True for throttling, a fault of the server, or a broken connection: the same request may succeed later. */
function mayPass(error: unknown): boolean {
  const { name, code = "", $metadata } = error as AwsError;
  // The signature was refused for its time, and the SDK signs the next by the service's clock.
  if ($metadata?.clockSkewCorrected) return true;
  return PASSING_NAMES.has(name) || PASSING_STATUSES.has(statusOf(error) ?? 0) || NETWORK_CODE.test(code);
}

/** What the SDK or the service said, without any secret. */
function describeFailure(error: unknown, { credentials }: AwsConnection): string {
  const { name, message, code } = error as AwsError;
  const keys = typeof credentials === "object" ? [credentials.secretAccessKey, credentials.sessionToken] : [];
  const secrets = new Secrets([...keys, process.env.AWS_SECRET_ACCESS_KEY, process.env.AWS_SESSION_TOKEN]);
  // The reply to a HEAD request has no body, and so no reason but its status.
  if (message === "UnknownError") return `the reply has the status ${statusOf(error)}`;
  // A refused signature is quoted on the further lines, with a token that we may not know.
  const [reason] = (message || code || "").split("\n");
  return secrets.mask(name === "Error" ? reason! : `${name}: ${reason}`);
}

/**
 * A `MillraceError` if trying again cannot help, and otherwise an `Outage`.
 * The cause is not attached, since it holds the signed request.
 */
export function awsError(code: ErrorCode, what: string, error: unknown, connection: AwsConnection): Error {
  if (MillraceError.is(error) || error instanceof Outage) return error;
  const reason = describeFailure(error, connection).replace(/\.$/, "");
  if (mayPass(error)) return new Outage(reason);
  const advice = ADVICE.find(([pattern]) => pattern.test(reason))?.[1];
  return new MillraceError(code, `${what}: ${reason}${advice ? `; ${advice}` : ""}`);
}
