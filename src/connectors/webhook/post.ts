import * as http from "node:http";
import * as https from "node:https";

/** Of an answer's body, so much is read. A longer one costs the connection. */
const MOST_BODY_BYTES = 64 << 10;

export interface Answer {
  readonly status: number;
  readonly headers: http.IncomingHttpHeaders;
  /** As much of the body as came in time. */
  readonly text: string;
}

export interface Post {
  readonly url: URL;
  readonly headers: Readonly<Record<string, string>>;
  readonly body: string;
  readonly signal: AbortSignal;
}

/** Makes requests to one origin, on a connection that it keeps. It follows no redirect. */
export class Poster {
  readonly #client: typeof http | typeof https;
  readonly #agent: http.Agent;
  readonly #timeoutMs: number;

  constructor({ protocol }: URL, timeoutMs: number) {
    this.#client = protocol === "https:" ? https : http;
    this.#agent = new this.#client.Agent({ keepAlive: true });
    this.#timeoutMs = timeoutMs;
  }

  post(post: Post): Promise<Answer> {
    const { url, headers, body, signal } = post;
    return new Promise((resolve, reject) => {
      const request = this.#client.request(url, { method: "POST", agent: this.#agent, headers, signal });
      const giveUp = (): void => void request.destroy(new Error(`no answer within ${this.#timeoutMs} ms`));
      const timeout = setTimeout(giveUp, this.#timeoutMs);
      let isAnswered = false;
      request.on("close", () => clearTimeout(timeout));
      request.on("error", (error: NodeJS.ErrnoException) => {
        if (isAnswered) return;
        // A server may close an idle connection just as it is used again, which is no outage.
        if (request.reusedSocket && error.code === "ECONNRESET") resolve(this.post(post));
        else reject(error);
      });
      request.on("upgrade", (_, socket) => {
        socket.destroy();
        reject(new Error("the server switched to another protocol"));
      });
      request.on("response", (response) => {
        isAnswered = true;
        void textOf(response).then((text) =>
          resolve({ status: response.statusCode!, headers: response.headers, text }),
        );
      });
      request.end(body);
    });
  }

  close(): void {
    this.#agent.destroy();
  }
}

/** The status has decided the request, so a body that breaks off is no failure. */
function textOf(response: http.IncomingMessage): Promise<string> {
  const chunks: Buffer[] = [];
  let sizeBytes = 0;
  response.on("data", (chunk: Buffer) => {
    chunks.push(chunk);
    sizeBytes += chunk.length;
    if (sizeBytes > MOST_BODY_BYTES) response.destroy();
  });
  response.on("error", () => {});
  return new Promise((resolve) => response.on("close", () => resolve(Buffer.concat(chunks).toString())));
}
