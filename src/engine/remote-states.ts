import { isUtf8 } from "node:buffer";
import type { RemoteService } from "../model/remote.js";
import type { StateCache } from "../state/cache.js";
import type { Table } from "../state/table.js";
import { NOT_STARTED } from "../watermark/progress.js";
import type { KeyEffects } from "./remote-reply.js";

/** One call takes keys to different times, so each key remembers its watermark, which then never goes back. */
type Row = [state: Uint8Array, viewJson: string, watermark: number];

const NO_STATE = new Uint8Array();

/** What a service has given each key to keep. */
export class RemoteStates {
  readonly table: Table<Row>;

  constructor(cache: StateCache, stage: string) {
    this.table = cache.table(`${stage}/states`);
  }

  stateOf(key: string): Uint8Array {
    return this.table.get(key)?.[0] ?? NO_STATE;
  }

  watermarkOf(key: string): number {
    return this.table.get(key)?.[2] ?? NOT_STARTED;
  }

  /** If every input failed, the state stays as it was, whatever the service says. */
  update({ key, state, viewJson, watermark }: KeyEffects, allFailed: boolean, hasTimers: boolean): void {
    const old = this.table.get(key);
    // The copy lets go of the reply's buffer.
    const row: Row = allFailed
      ? [old?.[0] ?? NO_STATE, old?.[1] ?? "", watermark]
      : [new Uint8Array(state), viewJson, watermark];
    if (row[0].length > 0 || hasTimers) this.table.set(key, row);
    else if (old) this.table.set(key, undefined);
  }

  view(key: string, service: RemoteService): unknown {
    const [state = NO_STATE, viewJson] = this.table.get(key) ?? [];
    if (state.length === 0) return undefined;
    if (viewJson) return service.fromJson(viewJson) ?? undefined;
    try {
      if (isUtf8(state)) return service.fromJson(Buffer.from(state).toString());
    } catch {
      // It need not be JSON.
    }
    return new Uint8Array(state);
  }
}
