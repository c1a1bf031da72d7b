import { type Duration, durationMs } from "../../model/duration.js";
import { misuse } from "../../model/options.js";
import type { BatchOptions } from "../kit/sink-options.js";

export const OWNER = "webhookSink";
const FORMATS = ["json", "json-array", "ndjson"] as const;
const VERDICTS = ["accept", "retry", "refuse", "stop"] as const;
const LONGEST_TIMEOUT_MS = 86_400_000;

export type Verdict = (typeof VERDICTS)[number];

export type HeaderValues = Readonly<Record<string, string>>;

/**
 * What `webhookSink` sends, and what it makes of the answers. The limits on a batch are those on a request: by
 * default 500 records and 512 KiB.
 *
 * @example
 * webhookSink(url, { format: "ndjson", headers: { authorization: `Bearer ${process.env.TOKEN}` } })
 */
export interface WebhookSinkOptions extends BatchOptions {
  /** `"json"`, the default, makes a request for each record. The others put a batch into each. */
  readonly format?: (typeof FORMATS)[number] | undefined;
  /** A function is asked before each attempt, so it can sign the body or renew a token. */
  readonly headers?:
    | HeaderValues
    | ((request: { readonly body: string; readonly idempotencyKey: string }) => HeaderValues | Promise<HeaderValues>)
    | undefined;
  /** For one attempt, from connecting to the answer. The default is 30s. */
  readonly timeout?: Duration | undefined;
  /** Overrules what a status means: the request is done, is sent again, becomes dead letters, or stops the job. */
  readonly statuses?: Readonly<Record<number, Verdict>> | undefined;
}

export interface WebhookPlan extends Pick<WebhookSinkOptions, "headers"> {
  readonly url: URL;
  readonly format: (typeof FORMATS)[number];
  readonly timeoutMs: number;
  readonly statuses: Readonly<Record<number, Verdict>>;
}

/** No message quotes the URL, any part of which may be a secret. */
export function checkedPlan(address: string | URL, options: WebhookSinkOptions): WebhookPlan {
  const { format = "json", headers, timeout = "30s", statuses = {} } = options;
  const url = URL.canParse(String(address)) ? new URL(address) : undefined;
  if (url?.protocol !== "http:" && url?.protocol !== "https:") {
    throw misuse(OWNER, 'give it an http or https URL, as in webhookSink("https://example.com/alerts")');
  }
  if (!FORMATS.includes(format)) throw misuse(OWNER, `the format "${format}" is unknown; use ${FORMATS.join(", ")}`);
  const timeoutMs = durationMs(timeout, `${OWNER}: timeout`);
  if (timeoutMs === 0 || timeoutMs > LONGEST_TIMEOUT_MS) throw misuse(OWNER, "`timeout` must be from 1ms to 1d");
  for (const [status, verdict] of Object.entries(statuses)) {
    if (/^[2-5]\d\d$/.test(status) && VERDICTS.includes(verdict)) continue;
    throw misuse(OWNER, `\`statuses\` gives a status one of ${VERDICTS.join(", ")}, as in { 409: "accept" }`);
  }
  return { url, format, headers, timeoutMs, statuses };
}
