export interface Reply {
  /** By default 200. */
  readonly status?: number;
  /** The value of `Content-Type`. */
  readonly type: string;
  readonly body: string | Uint8Array;
}

/** Answers GET and HEAD for one path. If it throws, the caller gets 400 for `FIX_USAGE`, and otherwise 503. */
export type Route = (query: URLSearchParams) => Reply | Promise<Reply>;

/** By exact path, such as `/metrics`. */
export type Routes = Readonly<Record<string, Route>>;

export function textReply(status: number, text: string): Reply {
  return { status, type: "text/plain; charset=utf-8", body: `${text}\n` };
}
