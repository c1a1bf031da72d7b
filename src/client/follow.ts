import { status } from "@grpc/grpc-js";
import { isCallFailure, type Method } from "../rpc/method.js";
import { Retry, type Route } from "./retry.js";

/**
 * The responses of a server's stream, across broken connections, until `signal` aborts or the client is closed.
 * `request` is asked before each attempt, and says where to go on from.
 */
export async function* follow<Request, Response>(
  route: Route,
  method: Method<Request, unknown, never, Response>,
  request: () => NoInfer<Request>,
  signal: AbortSignal | undefined,
): AsyncGenerator<Response> {
  const stopping = new AbortController();
  const stop = (): void => stopping.abort();
  const signals = signal ? [route.closed, signal] : [route.closed];
  if (signals.some(({ aborted }) => aborted)) return;
  for (const given of signals) given.addEventListener("abort", stop);
  try {
    yield* resuming(route, method, request, stopping.signal);
  } catch (error) {
    if (!stopping.signal.aborted) throw error;
  } finally {
    for (const given of signals) given.removeEventListener("abort", stop);
  }
}

async function* resuming<Request, Response>(
  route: Route,
  method: Method<Request, unknown, never, Response>,
  request: () => Request,
  stopping: AbortSignal,
): AsyncGenerator<Response> {
  const { connections } = route;
  for (const retry = new Retry(route, stopping); ; ) {
    const call = connections.serverStream(await retry.address(), method, request());
    const cancel = (): void => call.cancel();
    stopping.addEventListener("abort", cancel);
    let ending: unknown = Object.assign(new Error(), { code: status.UNAVAILABLE, details: "the stream ended" });
    let hasStarted = false;
    try {
      for await (const response of call as AsyncIterable<Response>) {
        hasStarted = true;
        retry.succeeded();
        yield response;
        if (stopping.aborted) return;
      }
    } catch (error) {
      ending = error;
    } finally {
      stopping.removeEventListener("abort", cancel);
      cancel();
    }
    // Responses that were unread when the stream failed are lost with it, so only a new call can say what was missed.
    const wasOvertaken = hasStarted && isCallFailure(ending) && ending.code === status.OUT_OF_RANGE;
    if (!wasOvertaken) await retry.failed(ending);
  }
}
