import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";

/** An HTTP server on loopback that can be taken away. `answer` gives a status, or answers by itself. */
export async function startReceiver(answer = () => 204) {
  const requests = [];
  /** By idempotency key, the bodies that it has answered with a success. */
  const accepted = new Map();
  const server = createServer(async (incoming, response) => {
    const body = await text(incoming).catch(() => undefined);
    if (body === undefined) return;
    const { url, method, headers } = incoming;
    const request = { url, method, headers, body, key: headers["idempotency-key"], atMs: performance.now() };
    requests.push(request);
    const status = await answer(request, response, requests.length);
    if (typeof status !== "number") return;
    if (status < 300 && !accepted.has(request.key)) accepted.set(request.key, body);
    response.writeHead(status).end();
  });
  let port = 0;
  const up = async () => {
    await once(server.listen(port, "127.0.0.1"), "listening");
    port = server.address().port;
  };
  const down = () =>
    new Promise((resolve) => {
      server.close(resolve);
      server.closeAllConnections();
    });
  await up();
  onTestFinished(down);
  return { origin: `http://127.0.0.1:${port}`, requests, accepted, up, down };
}
