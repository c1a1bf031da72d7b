import { validateHeaderName, validateHeaderValue } from "node:http";
import { messageOf } from "../../model/errors.js";
import { misuse } from "../../model/options.js";
import { Secrets } from "../kit/secrets.js";
import type { Batch, Destination } from "../kit/sink-destination.js";
import type { HeaderValues, Verdict, WebhookPlan } from "./options.js";
import { OWNER } from "./options.js";
import { type Answer, type Post, Poster } from "./post.js";

const MOST_REDIRECTS = 5;
const SHOWN_BODY_LENGTH = 300;
/** Masking what is shorter, such as a version, would only garble a message. */
const SHORTEST_SECRET = 8;
const OWN_HEADERS = ["idempotency-key", "content-length", "transfer-encoding"];

/** 409 is what the `Idempotency-Key` convention answers while an earlier attempt is still being handled. */
const PASSING = [408, 409, 425, 429];
/** These are about the address or the sender. As refusals, they would turn the whole stream into dead letters. */
const NOT_ABOUT_THE_RECORD = [401, 402, 403, 404, 405, 406, 407, 410, 411, 414, 415, 417, 421, 426, 428, 431];

/** Sends each batch as one request. Messages name only the origin, since a webhook's path is often its secret. */
export class Webhook implements Destination {
  readonly #plan: WebhookPlan;
  readonly #writerId: string;
  readonly #poster: Poster;

  constructor(plan: WebhookPlan, writerId: string) {
    if (typeof plan.headers !== "function") checkedHeaders(plan.headers ?? {});
    this.#plan = plan;
    this.#writerId = writerId;
    this.#poster = new Poster(plan.url, plan.timeoutMs);
  }

  async commit({ id, content, signal, refused, refuse }: Batch): Promise<void> {
    // A request is refused as a whole.
    if (refused.size > 0) return;
    const { url, format, headers = {}, statuses } = this.#plan;
    const records = content.values<[text: string, value: unknown]>();
    const texts = records.map(([text]) => text);
    const body = format === "json" ? texts[0]! : format === "ndjson" ? `${texts.join("\n")}\n` : `[${texts.join()}]`;
    const idempotencyKey = `${this.#writerId}-${id}`;
    const given = checkedHeaders(typeof headers === "function" ? await headers({ body, idempotencyKey }) : headers);
    const contentType = format === "ndjson" ? "application/x-ndjson" : "application/json";
    const all = { "content-type": contentType, "user-agent": "millrace", ...given, "idempotency-key": idempotencyKey };

    const answer = await this.#follow({ url, headers: all, body, signal });
    const verdict = statuses[answer.status] ?? verdictOn(answer.status);
    if (verdict === "accept") return;
    const error = this.#describe(answer, given);
    if (verdict === "refuse") return refuse(records.map(([, value], index) => ({ index, value, error })));
    if (verdict === "retry") throw Object.assign(new Error(error), { retryAfterMs: retryAfterMs(answer) });
    const wayOut = "Nothing is lost: mend the URL or the headers, or set `statuses`, and run the job again";
    throw Object.assign(new Error(`${error}. ${wayOut}`), { permanent: true });
  }

  close(): void {
    this.#poster.close();
  }

  /** Only 307 and 308 keep the method and the body, and no other origin is to see those or the headers. */
  async #follow(post: Post): Promise<Answer> {
    const { origin, username, password } = post.url;
    for (let { url } = post, redirects = 0; ; redirects++) {
      const answer = await this.#poster.post({ ...post, url }).catch((error: NodeJS.ErrnoException) => {
        throw new Error(`${origin}: ${messageOf(error) || error.code}`);
      });
      const next = answer.status === 307 || answer.status === 308 ? locationOf(answer, url) : undefined;
      if (next?.origin !== origin || redirects === MOST_REDIRECTS) return answer;
      url = Object.assign(next, { username, password });
    }
  }

  #describe(answer: Answer, headers: HeaderValues): string {
    const { url } = this.#plan;
    const answered = `${url.origin} answered ${answer.status}`;
    const target = answer.status < 400 && locationOf(answer, url);
    if (target) {
      const rule = `only up to ${MOST_REDIRECTS} redirects by 307 or 308 within the origin are followed`;
      return `${answered}, a redirect to ${target.origin}, and ${rule}`;
    }
    const parts = [...url.pathname.split("/"), ...url.searchParams.values(), url.username];
    const words = Object.values(headers).flatMap((value) => [value, ...value.split(" ")]);
    const secrets = new Secrets([
      url.password,
      ...[...parts, ...words].filter(({ length }) => length >= SHORTEST_SECRET),
    ]);
    const said = secrets
      .mask(answer.text)
      .replace(/[\s\p{Cc}]+/gu, " ")
      .trim();
    return said === "" ? answered : `${answered}: ${said.slice(0, SHOWN_BODY_LENGTH).toWellFormed()}`;
  }
}

function verdictOn(status: number): Verdict {
  if (status >= 200 && status < 300) return "accept";
  if (status >= 500 || PASSING.includes(status)) return "retry";
  return status < 400 || NOT_ABOUT_THE_RECORD.includes(status) ? "stop" : "refuse";
}

function locationOf({ headers: { location } }: Answer, base: URL): URL | undefined {
  return location !== undefined && URL.canParse(location, base.href) ? new URL(location, base) : undefined;
}

/** A date is taken against the server's own clock where it gives that. */
function retryAfterMs({ headers }: Answer): number {
  const after = headers["retry-after"] ?? "";
  if (/^\d+(\.\d+)?$/.test(after)) return 1000 * Number(after);
  const serverMs = Date.parse(headers.date ?? "");
  return Date.parse(after) - (Number.isNaN(serverMs) ? Date.now() : serverMs);
}

/** With names in lower case. No message quotes a value. */
function checkedHeaders(headers: HeaderValues): HeaderValues {
  if (typeof headers !== "object" || headers === null || Symbol.iterator in headers) {
    throw misuse(OWNER, '`headers` must be a plain object, like { authorization: "Bearer …" }');
  }
  const entries = Object.entries(headers).map(([name, value]) => {
    if (OWN_HEADERS.includes(name.toLowerCase()))
      throw misuse(OWNER, `it sets the header "${name}" itself; leave that out`);
    if (typeof value !== "string") throw misuse(OWNER, `the header "${name}" is ${typeof value}, and must be a string`);
    try {
      validateHeaderName(name);
      validateHeaderValue(name, value);
    } catch {
      throw misuse(
        OWNER,
        `the header ${JSON.stringify(name)} has a character that HTTP does not allow, such as a line break`,
      );
    }
    return [name.toLowerCase(), value];
  });
  return Object.fromEntries(entries);
}
