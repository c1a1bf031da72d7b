export const SECRET_KEY = "dummy-secret-key";

/** Dummy keys for an emulator on loopback: as options, and as the environment of a child process. */
export function accessTo(endpoint: string) {
  const credentials = { accessKeyId: "dummy", secretAccessKey: SECRET_KEY };
  const env = {
    AWS_ENDPOINT_URL: endpoint,
    AWS_REGION: "us-east-1",
    AWS_ACCESS_KEY_ID: credentials.accessKeyId,
    AWS_SECRET_ACCESS_KEY: SECRET_KEY,
    AWS_EC2_METADATA_DISABLED: "true",
    AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: "true",
  };
  return { connection: { endpoint, region: env.AWS_REGION, credentials }, env };
}
