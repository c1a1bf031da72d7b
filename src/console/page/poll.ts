import { useEffect } from "preact/hooks";

const EVERY_MS = 1000;
const PATIENCE_MS = 8000;

export type Reply<T> = { readonly value: T } | { readonly problem: string };

/** Asks for `path` once a second, one request at a time, while it is defined. `take` is kept until `path` changes. */
export function usePoll<T>(path: string | undefined, take: (reply: Reply<T>) => void): void {
  useEffect(() => {
    if (path === undefined) return undefined;
    let isWanted = true;
    let timer: number | undefined;
    const poll = async (): Promise<void> => {
      const reply = await ask<T>(path);
      if (!isWanted) return;
      timer = setTimeout(poll, EVERY_MS);
      take(reply);
    };
    void poll();
    return () => {
      isWanted = false;
      clearTimeout(timer);
    };
  }, [path]);
}

async function ask<T>(path: string): Promise<Reply<T>> {
  try {
    // `fetch` refuses to resolve a path against an address that holds a password, and `location` has none.
    const response = await fetch(new URL(path, location.href), { signal: AbortSignal.timeout(PATIENCE_MS) });
    if (response.ok) return { value: (await response.json()) as T };
    const isText = response.headers.get("content-type")?.startsWith("text/plain");
    return { problem: isText ? (await response.text()).trim() : `the answer was HTTP ${response.status}` };
  } catch (error) {
    const isSlow = error instanceof DOMException && error.name === "TimeoutError";
    return { problem: isSlow ? `no answer came in ${PATIENCE_MS / 1000} s` : "it has ended, or cannot be reached" };
  }
}
