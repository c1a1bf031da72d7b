import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type IncomingMessage, request } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { startProxy, type TcpProxy } from "./tcp-proxy.js";

const HOST = "127.0.0.1";

export interface Call {
  readonly method: string;
  readonly path: string;
  readonly headers: IncomingHttpHeaders;
  readonly body: Buffer;
}

export interface Reply {
  readonly status: number;
  readonly headers?: IncomingHttpHeaders;
  readonly body: Buffer | string;
}

/** Answers in the server's place, with or without asking it. Undefined passes the call on. */
export type Meddler = (
  call: Call,
  ask: (call: Call) => Promise<Reply>,
) => Reply | "hang up" | undefined | Promise<Reply | "hang up" | undefined>;

export interface HttpFront extends Pick<TcpProxy, "cut" | "mend"> {
  readonly url: string;
  meddle: Meddler | undefined;
  close(): Promise<void>;
}

/** Stands before an emulator, to add the faults and limits that the real service has. */
export async function startFront(targetPort: number): Promise<HttpFront> {
  const ask = async ({ method, path, body, headers: { expect: _, ...headers } }: Call): Promise<Reply> => {
    const sized = { ...headers, "content-length": body.length };
    const asking = request({ host: HOST, port: targetPort, method, path, headers: sized }).end(body);
    const [reply] = (await once(asking, "response")) as [IncomingMessage];
    return { status: reply.statusCode ?? 0, headers: reply.headers, body: await buffer(reply) };
  };
  const server = createServer(async (incoming, outgoing) => {
    try {
      const { method = "", url: path = "", headers } = incoming;
      const call = { method, path, headers, body: await buffer(incoming) };
      const reply = (await front.meddle?.(call, ask)) ?? (await ask(call));
      if (reply === "hang up") outgoing.destroy();
      else outgoing.writeHead(reply.status, reply.headers).end(reply.body);
    } catch {
      outgoing.destroy();
    }
  });
  await once(server.listen(0, HOST), "listening");
  const { port, cut, mend } = await startProxy((server.address() as AddressInfo).port);
  const front: HttpFront = {
    url: `http://${HOST}:${port}`,
    meddle: undefined,
    cut,
    mend,
    async close() {
      await cut();
      server.closeAllConnections();
      server.close();
    },
  };
  return front;
}
