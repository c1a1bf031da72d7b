import { existsSync } from "node:fs";
import { readFile, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { messageOf } from "../../model/errors.js";
import { DRAFT_SUFFIX } from "../../state/level/durable-files.js";

// How a command reaches a job by its state folder alone, though the job may neither listen nor have loaded gRPC:
//
//   1. the caller makes the empty file `door.request`
//   2. the job starts serving `Backup`, `Shards` and `Status` on loopback, and puts the address and a new token in
//      `door.answer`, which only its own user can read
//   3. the job deletes the request, and the caller reads the answer
//
// Files work wherever a state folder does. A socket in it would limit its path to about a hundred bytes.

const REQUEST_FILE = "door.request";
const ANSWER_FILE = "door.answer";
const POLL_MS = 200;

export interface Door {
  readonly address: string;
  readonly token: string;
}

/** The job's side. Of a job's processes, only one may listen at a folder. */
export class Doorbell {
  readonly #folder: string;
  readonly #openDoor: () => Promise<Door>;
  readonly #poll: NodeJS.Timeout;
  #door: Door | undefined;
  #answering: Promise<void> | undefined;

  constructor(folder: string, openDoor: () => Promise<Door>, warn: (message: string) => void) {
    this.#folder = folder;
    this.#openDoor = openDoor;
    let lastProblem: string | undefined;
    const complain = (error: unknown): void => {
      const problem = `cannot answer a command that has asked for it: ${messageOf(error)}`;
      if (problem !== lastProblem) warn(problem);
      lastProblem = problem;
    };
    this.#poll = setInterval(() => {
      if (this.#answering || !isRinging(folder)) return;
      this.#answering = this.#answer()
        .catch(complain)
        .finally(() => {
          this.#answering = undefined;
        });
    }, POLL_MS).unref();
  }

  async close(): Promise<void> {
    clearInterval(this.#poll);
    await this.#answering;
    // An answer that stays behind does no harm: it is rewritten before it is read.
    if (this.#door) await rm(join(this.#folder, ANSWER_FILE), { force: true }).catch(() => {});
  }

  async #answer(): Promise<void> {
    const path = join(this.#folder, ANSWER_FILE);
    this.#door ??= await this.#openDoor();
    await writeFile(path + DRAFT_SUFFIX, JSON.stringify(this.#door), { mode: 0o600 });
    await rename(path + DRAFT_SUFFIX, path);
    await stopRinging(this.#folder);
  }
}

export function ring(folder: string): Promise<void> {
  return writeFile(join(folder, REQUEST_FILE), "");
}

export function isRinging(folder: string): boolean {
  return existsSync(join(folder, REQUEST_FILE));
}

export function stopRinging(folder: string): Promise<void> {
  return rm(join(folder, REQUEST_FILE), { force: true });
}

/** Precondition: the job has deleted the request. Undefined if it has stopped since. */
export async function readAnswer(folder: string): Promise<Door | undefined> {
  const path = join(folder, ANSWER_FILE);
  return existsSync(path) ? (JSON.parse(await readFile(path, "utf8")) as Door) : undefined;
}
