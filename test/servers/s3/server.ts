import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { paginateListObjectsV2, S3 } from "@aws-sdk/client-s3";
import { accessTo } from "../support/aws-access.js";
import { startFront } from "../support/http-front.js";
import { findOrInstall } from "../support/programs.js";
import { freePort } from "../support/tcp-proxy.js";

/** moto on loopback. `connection` and `env` reach it through `front`, which can fail; the other members go direct. */
export async function startS3() {
  const program = await findOrInstall({ name: "moto_server", conda: ["moto", "flask", "flask-cors"] });
  const port = await freePort();
  const direct = accessTo(`http://127.0.0.1:${port}`);
  const moto = spawn(program, ["-H", "127.0.0.1", "-p", String(port)], {
    stdio: "ignore",
    env: { ...process.env, ...direct.env },
  });
  const exited = once(moto, "exit");
  const client = new S3({ ...direct.connection, forcePathStyle: true, maxAttempts: 1 });
  while (!(await client.listBuckets({}).catch(() => undefined))) {
    if (moto.exitCode !== null) throw new Error(`${program} has ended with status ${moto.exitCode}`);
    await sleep(100);
  }
  const front = await startFront(port);
  let buckets = 0;

  async function keys(Bucket: string, Prefix = ""): Promise<string[]> {
    const found = [];
    for await (const { Contents = [] } of paginateListObjectsV2({ client }, { Bucket, Prefix })) {
      found.push(...Contents.map(({ Key }) => Key));
    }
    return found;
  }
  return {
    ...accessTo(front.url),
    front,
    client,
    keys,
    async createBucket(): Promise<string> {
      const Bucket = `bucket-${++buckets}`;
      await client.createBucket({ Bucket });
      return Bucket;
    },
    put: (Bucket: string, Key: string, Body: string | Uint8Array) =>
      client.putObject({ Bucket, Key, Body: Buffer.from(Body) }),
    get: async (Bucket: string, Key: string) =>
      Buffer.from(await (await client.getObject({ Bucket, Key })).Body.transformToByteArray()),
    async stop(): Promise<void> {
      await front.close();
      client.destroy();
      moto.kill("SIGKILL");
      await exited;
    },
  };
}

/** A reply as S3 gives it. */
export function s3Error(status: number, code: string, message = code) {
  return {
    status,
    body: `<?xml version="1.0" encoding="UTF-8"?><Error><Code>${code}</Code><Message>${message}</Message></Error>`,
  };
}
