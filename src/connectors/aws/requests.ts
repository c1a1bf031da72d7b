import { setMaxListeners } from "node:events";
import type { ErrorCode } from "../../model/errors.js";
import type { AwsConnection } from "./connection.js";
import { awsError } from "./failures.js";

/** The second argument of each of the SDK's calls. */
export interface Send {
  readonly abortSignal: AbortSignal;
}

/** One client's requests, which end with it. */
export class Requests {
  readonly #connection: AwsConnection;
  readonly #closing = new AbortController();

  constructor(connection: AwsConnection) {
    this.#connection = connection;
    setMaxListeners(0, this.#closing.signal);
  }

  /** One attempt, which fails as `awsError` says. */
  async make<R>(code: ErrorCode, what: string, request: (send: Send) => Promise<R>): Promise<R> {
    try {
      return await request({ abortSignal: this.#closing.signal });
    } catch (error) {
      throw awsError(code, what, error, this.#connection);
    }
  }

  close(): void {
    this.#closing.abort();
  }
}
