import { PassThrough } from "node:stream";
import type { ServerDuplexStream } from "@grpc/grpc-js";
import type { millrace } from "../../generated/log.js";
import type { AppendChain, Logs } from "../../log/logs.js";
import { decodeAppend } from "./decode-append.js";

export type AppendCall = ServerDuplexStream<Buffer, millrace.v1.IAppendResponse>;

/** Takes a stream's requests as fast as they are committed and its answers are read. Throws the first refusal. */
export async function takeAppends(logs: Logs, call: AppendCall): Promise<void> {
  // An iterator over the call itself would destroy it on "error", before the status that this sets has left.
  const requests = call.pipe(new PassThrough({ objectMode: true, highWaterMark: 1 }));
  let resume = (): void => {};
  call.on("drain", () => resume());
  call.on("close", () => {
    requests.destroy();
    resume();
  });
  const chain: AppendChain = {};
  let answered: Promise<void> = Promise.resolve();
  try {
    for await (const bytes of requests) {
      await logs.loop.room();
      const answer = logs.append(decodeAppend(bytes), chain);
      answer.catch(() => requests.destroy());
      answered = answered.then(async () => {
        const response = await answer;
        if (call.writable) call.write(response);
      });
      answered.catch(() => {}); // It is awaited below, which may be later than Node would wait.
      if (call.writableNeedDrain) {
        await new Promise<void>((resolve) => {
          resume = resolve;
        });
      }
    }
  } finally {
    await answered;
  }
}
