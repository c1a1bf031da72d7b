import { type ChildProcess, fork, type StdioOptions } from "node:child_process";
import type { FromWorker, ToWorker } from "./messages.js";
import { YOUNG_HEAP_FLAG } from "./young-heap.js";

/** How to start a worker. */
export interface WorkerProgram {
  /** A module that calls `workForSupervisor`. */
  readonly entry: URL;
  /** Goes over IPC, where other users of the machine cannot read it. */
  readonly job: unknown;
  /** Descriptors past stderr that the job names, as in `/dev/fd/63`. */
  readonly descriptors: readonly number[];
}

/** One run of the worker program. It shares our stdin, stdout and stderr, so no data passes through us. */
export class WorkerProcess {
  /** Resolves with how it ended, as in "was killed by SIGKILL". */
  readonly ended: Promise<string>;
  readonly #child: ChildProcess;
  /** What it has said while nobody listened. */
  readonly #unheard: FromWorker[] = [];
  #listener = (message: FromWorker): void => void this.#unheard.push(message);

  constructor({ entry, job, descriptors }: WorkerProgram) {
    const inherited = Array.from({ length: Math.max(2, ...descriptors) + 1 }, (_, fd) =>
      fd <= 2 || descriptors.includes(fd) ? fd : "ignore",
    );
    this.#child = fork(entry, [String(process.pid)], {
      stdio: [...inherited, "ipc"] as StdioOptions,
      serialization: "advanced",
      // A user's own flag comes later, and wins. A debugger's port can be had by one process only.
      execArgv: [YOUNG_HEAP_FLAG, ...process.execArgv.filter((flag) => !flag.startsWith("--inspect"))],
    });
    this.#child.on("message", (message) => this.#listener(message as FromWorker));
    this.ended = new Promise((resolve) => {
      this.#child.on("exit", (status, signal) =>
        resolve(signal ? `was killed by ${signal}` : `exited with status ${status}`),
      );
      this.#child.on("error", (error) => this.#child.pid ?? resolve(`could not be started (${error.message})`));
    });
    this.send({ kind: "job", job });
  }

  get pid(): number | undefined {
    return this.#child.pid;
  }

  listen(listener: (message: FromWorker) => void): void {
    this.#listener = listener;
    for (const message of this.#unheard.splice(0)) listener(message);
  }

  /** A message that cannot be sent is lost with the process, whose end is reported anyway. */
  send(message: ToWorker): void {
    if (this.#child.connected) this.#child.send(message, () => {});
  }

  kill(): void {
    this.#child.kill("SIGKILL");
  }
}

/** Starts worker processes, some before they are needed: they then load while the supervisor does. */
export class Launcher {
  readonly #program: WorkerProgram;
  readonly #alive = new Set<WorkerProcess>();
  readonly #spares: WorkerProcess[];

  constructor(program: WorkerProgram, startAtOnce: number) {
    this.#program = program;
    this.#spares = Array.from({ length: startAtOnce }, () => this.#start());
    process.on("exit", () => {
      for (const worker of this.#alive) worker.kill();
    });
  }

  launch(): WorkerProcess {
    return this.#spares.shift() ?? this.#start();
  }

  /** The job has turned out to need no more processes. */
  dropSpares(): void {
    for (const spare of this.#spares.splice(0)) spare.kill();
  }

  #start(): WorkerProcess {
    const worker = new WorkerProcess(this.#program);
    this.#alive.add(worker);
    void worker.ended.then(() => this.#alive.delete(worker));
    return worker;
  }
}
