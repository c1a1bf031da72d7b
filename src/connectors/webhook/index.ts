import { jsonText } from "../../formats/output/json-text.js";
import { misuse } from "../../model/options.js";
import type { Sink } from "../../model/sink.js";
import { batchSink } from "../kit/sink.js";
import { valueEncoder } from "../kit/sink-batch.js";
import { batchLimits } from "../kit/sink-options.js";
import { checkedPlan, OWNER, type WebhookSinkOptions } from "./options.js";

const DEFAULT_REQUEST_RECORDS = 500;
const DEFAULT_REQUEST_BYTES = 512 << 10;

/**
 * Posts values as JSON, in order and at least once. A request that is sent again, even after a crash, has the same body
 * and `Idempotency-Key`, so a receiver that remembers the keys takes each record exactly once.
 *
 * @example
 * alerts.write("pager", webhookSink("https://example.com/alerts"));
 */
export function webhookSink<T>(url: string | URL, options: WebhookSinkOptions = {}): Sink<T> {
  const limits = batchLimits(OWNER, options, ["format", "headers", "timeout", "statuses"]);
  const plan = checkedPlan(url, options);
  if (plan.format === "json" && (options.maxRecords ?? options.maxBytes ?? options.linger) !== undefined) {
    throw misuse(OWNER, 'each record is a request of its own; for batches add `format: "json-array"` or `"ndjson"`');
  }
  return batchSink<T>({
    settings: { connector: OWNER, format: plan.format },
    lingerMs: limits.lingerMs,
    maxBytes: limits.maxBytes ?? DEFAULT_REQUEST_BYTES,
    maxRecords: plan.format === "json" ? 1 : (limits.maxRecords ?? DEFAULT_REQUEST_RECORDS),
    atLeastOnce: true,
    // The value is kept beside its text, since a dead letter read back from JSON could lose digits.
    encoder: () => valueEncoder((value) => [jsonText(value), value]),
    async open({ writerId }) {
      const { Webhook } = await import("./webhook.js");
      return new Webhook(plan, writerId);
    },
  });
}
