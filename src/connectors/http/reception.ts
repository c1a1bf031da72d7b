import { createHash } from "node:crypto";
import type { IncomingMessage, ServerResponse } from "node:http";
import { Texts } from "../../formats/input/texts.js";
import { messageOf } from "../../model/errors.js";
import { type Intake, Refusal } from "../../rpc/ingest/intake.js";
import { MAX_NAME_LENGTH } from "../../rpc/ingest/limits.js";
import { tokenCheck } from "../../rpc/token-check.js";
import { bodyKind, HttpRefusal, inflated, MAX_BODY_BYTES, recordsIn, tooLarge } from "./request-body.js";

/** Past any of these, requests get 429. The bytes are those of bodies that are being received or not yet answered. */
const MOST_HELD_BYTES = 24 << 20;
const MOST_WAITING = 1024;
const LONGEST_WAIT_MS = 5000;

const STATUSES: Readonly<Record<Refusal["status"], number>> = {
  INVALID_ARGUMENT: 400,
  RESOURCE_EXHAUSTED: 413,
  FAILED_PRECONDITION: 422,
  UNAVAILABLE: 503,
};

const ADVICE: Readonly<Record<number, Readonly<Record<string, string>>>> = {
  401: { "www-authenticate": "Bearer" },
  405: { allow: "POST" },
  429: { "retry-after": "1" },
  503: { "retry-after": "1", connection: "close" },
};

/** One request's share of the memory. */
interface Visit {
  heldBytes: number;
  /** By `performance.now`. */
  submittedMs: number;
}

/** Checks each request, hands it to the intake, and answers with what that says. */
export class Reception {
  readonly #intake: Intake;
  readonly #objectionTo: ((header: string | undefined) => string | undefined) | undefined;
  /** Submitted and not answered, oldest first. One whose sender has left stays, since its records do. */
  readonly #waiting = new Set<Visit>();
  #heldBytes = 0;

  constructor(intake: Intake, token: string | undefined) {
    this.#intake = intake;
    this.#objectionTo = token === undefined ? undefined : tokenCheck(token);
  }

  /** Never rejects. */
  async receive(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const visit: Visit = { heldBytes: 0, submittedMs: 0 };
    try {
      answer(response, 200, await this.#take(request, response, visit));
    } catch (error) {
      const { status, message, line } = error instanceof HttpRefusal ? error : new HttpRefusal(500, messageOf(error));
      answer(response, status, { error: message, line });
    } finally {
      this.#heldBytes -= visit.heldBytes;
      this.#waiting.delete(visit);
    }
  }

  async #take(request: IncomingMessage, response: ServerResponse, visit: Visit): Promise<object> {
    this.#admit(request);
    const { headers } = request;
    const kind = bodyKind(headers);
    const name = keyOf(request);
    if (Number(headers["content-length"]) > MAX_BODY_BYTES) throw tooLarge();
    this.#checkPace();
    if (headers.expect) response.writeContinue();
    const sent = await this.#bodyOf(request, visit);
    const body = inflated(sent, headers);
    this.#hold(visit, body.length - sent.length);
    this.#checkPace();
    const { jsons, lines } = recordsIn(body, kind);
    const key = name === undefined ? undefined : { name, digest: createHash("sha256").update(body).digest("base64") };
    const unnamed = { source: "", producer: "", sequence: 0, watermarkMs: undefined };
    const columns = { ids: Texts.of(jsons.map(() => "")), jsons: Texts.of(jsons), timestamps: [] };
    visit.submittedMs = performance.now();
    this.#waiting.add(visit);
    // Returned and not awaited, so that the body is not kept until the commit.
    return this.#intake
      .submit({ ...unnamed, ...columns, sizeBytes: body.length, key })
      .then(countsOf, refusalWith(lines));
  }

  #admit({ method, headers }: IncomingMessage): void {
    const objection = this.#objectionTo?.(headers.authorization);
    if (objection !== undefined) throw new HttpRefusal(401, objection);
    // A web page that the user has open can reach loopback too.
    if (!this.#objectionTo && headers.origin !== undefined) {
      throw new HttpRefusal(403, "a job with no token takes no requests from web pages");
    }
    if (method !== "POST") throw new HttpRefusal(405, "send records with POST");
  }

  #checkPace(): void {
    const [oldest] = this.#waiting;
    const isStuck = oldest !== undefined && performance.now() - oldest.submittedMs > LONGEST_WAIT_MS;
    if (isStuck || this.#waiting.size >= MOST_WAITING) throw behind();
  }

  #hold(visit: Visit, sizeBytes: number): void {
    if (visit.heldBytes + sizeBytes > MAX_BODY_BYTES) throw tooLarge();
    if (this.#heldBytes + sizeBytes > MOST_HELD_BYTES) throw behind();
    visit.heldBytes += sizeBytes;
    this.#heldBytes += sizeBytes;
  }

  /** After a refusal the rest is read and dropped, since a sender that is cut off would not see the answer. */
  async #bodyOf(request: IncomingMessage, visit: Visit): Promise<Buffer> {
    const pieces: Buffer[] = [];
    try {
      for await (const piece of request.iterator({ destroyOnReturn: false })) {
        this.#hold(visit, piece.length);
        pieces.push(piece);
      }
    } finally {
      request.resume();
    }
    return Buffer.concat(pieces);
  }
}

/** The standard has the key in quotes, and most senders do not. */
function keyOf({ headersDistinct }: IncomingMessage): string | undefined {
  const values = headersDistinct["idempotency-key"];
  const key = values?.[0]?.replace(/^"(.*)"$/, "$1");
  if (key === undefined || (values!.length === 1 && key !== "" && key.length <= MAX_NAME_LENGTH)) return key;
  throw new HttpRefusal(400, `give one Idempotency-Key, of 1 to ${MAX_NAME_LENGTH} characters`);
}

function refusalWith(lines: readonly number[]): (error: unknown) => never {
  return (error) => {
    if (!(error instanceof Refusal)) throw error;
    const { status, problem, record } = error;
    if (record === undefined) throw new HttpRefusal(STATUSES[status], problem);
    throw new HttpRefusal(STATUSES[status], `record ${record + 1}: ${problem}`, lines[record]);
  };
}

function countsOf({ accepted, duplicates }: { accepted: number; duplicates: number }): object {
  return { accepted, duplicates };
}

function behind(): HttpRefusal {
  return new HttpRefusal(429, "the job is behind; send the request again later");
}

function answer(response: ServerResponse, status: number, body: object): void {
  const text = `${JSON.stringify(body)}\n`;
  const headers = { "content-type": "application/json", "content-length": Buffer.byteLength(text), ...ADVICE[status] };
  response.writeHead(status, headers).end(text);
}
