import { liveWorker, type View } from "../../cluster/members/registry.js";
import type { Layout } from "../../engine/layout.js";
import { layoutUnder, type Undertaking } from "../undertaking.js";
import type { JobDefinition } from "./definition.js";

/** The job as a worker last saw it. */
export class Whereabouts {
  view: View<JobDefinition>;
  layout: Layout;
  readonly #undertaking: Undertaking;
  readonly #waiting = new Set<() => void>();

  constructor(undertaking: Undertaking, view: View<JobDefinition>) {
    this.#undertaking = undertaking;
    this.view = view;
    this.layout = layoutUnder(undertaking, view.job.definition.manifest.sharding);
  }

  update(view: View<JobDefinition>): void {
    const { revision, definition } = view.job;
    if (revision !== this.view.job.revision) this.layout = layoutUnder(this.#undertaking, definition.manifest.sharding);
    this.view = view;
    for (const look of this.#waiting) look();
  }

  addressOf(shard: string): string | undefined {
    const entry = this.view.shards.find(({ name, isDraft }) => name === shard && !isDraft);
    return liveWorker(this.view, entry?.owner)?.address;
  }

  /** Resolves with the first view from now on of which `holds` is true. Rejects when the signal aborts. */
  until(holds: (view: View<JobDefinition>) => boolean, signal: AbortSignal): Promise<View<JobDefinition>> {
    return new Promise((resolve, reject) => {
      const look = (): void => {
        if (!signal.aborted && !holds(this.view)) return;
        this.#waiting.delete(look);
        signal.removeEventListener("abort", look);
        if (signal.aborted) reject(signal.reason);
        else resolve(this.view);
      };
      this.#waiting.add(look);
      signal.addEventListener("abort", look);
      look();
    });
  }
}
