import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";

export interface Mock {
  readonly port: number;
  createTopic(name: string, partitions: number): Promise<unknown>;
  /** Sends clients to a proxy's port. */
  advertise(port: number): Promise<unknown>;
  stop(): Promise<unknown>;
}

/** librdkafka's own mock broker, on loopback. It keeps the last 5 MiB of each partition. */
export async function spawnMock(program: string): Promise<Mock> {
  const child = spawn(program, { stdio: ["pipe", "pipe", "inherit"] });
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  const order = (line: string): Promise<unknown> => {
    child.stdin.write(`${line}\n`);
    return lines.next();
  };
  const { value: address } = await lines.next();
  return {
    port: Number(address.split(":")[1]),
    createTopic: (name, partitions) => order(`topic ${name} ${partitions}`),
    advertise: (port) => order(`advertise ${port}`),
    stop() {
      child.stdin.end();
      return once(child, "exit");
    },
  };
}
