import { randomUUID } from "node:crypto";
import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { liveWorker, type View } from "../../../src/cluster/members/registry.js";
import { type Postgres, startPostgres } from "../../../test/servers/postgres/server.js";
import { Lookout } from "./lookout.js";
import { type Host, Network } from "./network.js";
import { Worker } from "./worker.js";

export const PORT = 7400;
export const LEASE_MS = 1500;
const WORKERS = 3;
/** About 25 commits. */
const SNAPSHOT_MIB = 0.1;
const PIPELINE = fileURLToPath(new URL("pipeline.ts", import.meta.url));

/** Three workers, each on a host of its own, and their database. */
export class ClusterRig {
  readonly token = randomUUID();
  readonly network: Network;
  readonly postgres: Postgres;
  readonly workers: readonly Worker[];
  lookout!: Lookout;
  /** What workers are started with from now on. Even ones keep standbys. */
  release = 0;
  /** The file with all that the workers have printed, and what was done to them. */
  readonly logPath: string;
  /** Whatever must end the trial. */
  readonly watchers: { readonly failure: Error | undefined }[] = [this];
  /** Set when a worker has ended by itself. */
  failure: Error | undefined;
  readonly #startMs = performance.now();

  static async start(folder: string): Promise<ClusterRig> {
    const network = new Network(WORKERS);
    const rig = new ClusterRig(folder, network, await startPostgres({ alsoListenOn: network.databaseIp }));
    rig.lookout = await Lookout.open(rig.postgres.url(), () => rig.check());
    for (const worker of rig.workers) rig.start(worker);
    return rig;
  }

  private constructor(folder: string, network: Network, postgres: Postgres) {
    this.logPath = join(folder, "log");
    this.network = network;
    this.postgres = postgres;
    this.workers = network.hosts.map(({ ip, launcher }, index) => {
      const name = `worker-${index}`;
      return new Worker({
        ...{ name, launcher, address: `${ip}:${PORT}`, state: join(folder, name) },
        onOutput: (text) => this.note(`${name}: ${text.trimEnd()}`),
        onFailure: (error) => {
          this.failure ??= error;
        },
      });
    });
  }

  start(worker: Worker): void {
    const url = this.postgres.url("postgres", this.network.databaseIp);
    const flags = `--cluster ${url} --workers ${WORKERS} --lease ${LEASE_MS}ms --snapshot-every ${SNAPSHOT_MIB}MiB`;
    worker.start({
      words: ["run", PIPELINE, ...flags.split(" "), ...(this.release % 2 === 0 ? ["--standby"] : [])],
      env: { MILLRACE_TOKEN: this.token, FAULTS_RELEASE: String(this.release) },
    });
  }

  hostOf(worker: Worker): Host {
    return this.network.hosts[this.workers.indexOf(worker)]!;
  }

  /** The process behind a worker's id, if it is live and has finished starting. */
  workerOf(view: View, id: string | undefined): Worker | undefined {
    return this.workers.find(({ name, isListening }) => isListening && name === liveWorker(view, id)?.name);
  }

  note(line: string): void {
    appendFileSync(this.logPath, `${((performance.now() - this.#startMs) / 1000).toFixed(2)} ${line}\n`);
  }

  /** Throws if anything has gone wrong. */
  check(): void {
    for (const { failure } of this.watchers) if (failure) throw failure;
  }

  async close(): Promise<void> {
    this.lookout.close();
    await Promise.all(this.workers.map((worker) => worker.kill()));
    await this.postgres.remove();
    this.network.remove();
  }
}
