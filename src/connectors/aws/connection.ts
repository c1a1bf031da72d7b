import { MillraceError } from "../../model/errors.js";
import { secretsInUrl } from "../kit/secrets.js";

/**
 * Where an AWS service is, and who calls it. What is left out, the AWS SDK finds in its usual places: `AWS_REGION`,
 * `AWS_ENDPOINT_URL`, `AWS_ACCESS_KEY_ID`, a profile, or the role of the pod or machine.
 *
 * @example
 * const aws: AwsConnection = { region: "eu-west-1" };
 */
export interface AwsConnection {
  readonly region?: string | undefined;
  /** The URL of another server with the same API. */
  readonly endpoint?: string | undefined;
  /** Keys, or one of the SDK's credential providers. */
  readonly credentials?: AwsKeys | (() => Promise<AwsKeys>) | undefined;
}

interface AwsKeys {
  readonly accessKeyId: string;
  readonly secretAccessKey: string;
  readonly sessionToken?: string;
  readonly expiration?: Date;
}

export const CONNECTION_OPTIONS = ["region", "endpoint", "credentials"] as const;

/** Without them, a request to a host that has vanished waits for many minutes. */
export const SOCKET_LIMITS = { connectionTimeout: 10_000, socketTimeout: 30_000 };

/** Takes the connection out of a connector's options. */
export function splitConnection<Options extends AwsConnection>(
  options: Options,
): [AwsConnection, Omit<Options, keyof AwsConnection>] {
  const { region, endpoint, credentials, ...others } = options;
  if (endpoint !== undefined && !(/^https?:\/\//.test(endpoint) && URL.canParse(endpoint))) {
    throw new MillraceError("FIX_USAGE", "`endpoint` is not a URL such as https://storage.example.com");
  }
  if (endpoint !== undefined && secretsInUrl(endpoint).length > 0) {
    throw new MillraceError("FIX_USAGE", "`endpoint` holds a secret; give keys in `credentials` or the environment");
  }
  return [{ region, endpoint, credentials }, others];
}

/** The SDK's own retries are off: ours go on through an outage, say so, and can be stopped. */
export function clientConfig({ region, endpoint, credentials }: AwsConnection): AwsConnection & { maxAttempts: 1 } {
  // The SDK writes into the keys that it is given.
  const keys = typeof credentials === "object" ? { ...credentials } : credentials;
  return {
    maxAttempts: 1,
    ...(region && { region }),
    ...(endpoint && { endpoint }),
    ...(keys && { credentials: keys }),
  };
}
