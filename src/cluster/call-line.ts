import { type CallMessage, packError, unpackError } from "./messages.js";

type Methods = Record<string, (...args: unknown[]) => Promise<unknown>>;

/** One end of the calls between a supervisor and one worker process. Unlike orders, they are lost with the process. */
export class CallLine {
  readonly #send: (message: CallMessage) => void;
  readonly #callee: (method: string) => Promise<object>;
  readonly #waiting = new Map<number, { resolve(value: unknown): void; reject(error: Error): void }>();
  #nextId = 0;

  /** `callee` gives the object that has the method which the other end calls. */
  constructor(send: (message: CallMessage) => void, callee: (method: string) => Promise<object>) {
    this.#send = send;
    this.#callee = callee;
  }

  call(method: string, args: unknown[]): Promise<unknown> {
    return new Promise((resolve, reject) => {
      this.#waiting.set(this.#nextId, { resolve, reject });
      this.#send({ kind: "call", id: this.#nextId++, method, args });
    });
  }

  hear(message: CallMessage): void {
    const { id } = message;
    if (message.kind === "call") {
      this.#callee(message.method)
        .then((callee) => (callee as Methods)[message.method]!(...message.args))
        .then(
          (value) => this.#send({ kind: "return", id, value }),
          (error: unknown) => this.#send({ kind: "return", id, error: packError(error) }),
        );
      return;
    }
    const waiting = this.#waiting.get(id);
    this.#waiting.delete(id);
    if (message.error) waiting?.reject(unpackError(message.error));
    else waiting?.resolve(message.value);
  }

  /** The other end is gone. */
  cut(error: Error): void {
    for (const { reject } of this.#waiting.values()) reject(error);
    this.#waiting.clear();
  }
}

/** An object whose methods are all carried out by `call`. */
export function standIn<T>(methods: readonly (keyof T & string)[], call: CallLine["call"]): T {
  return Object.fromEntries(methods.map((method) => [method, (...args: unknown[]) => call(method, args)])) as T;
}
