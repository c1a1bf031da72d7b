/** Stands for the shard where a whole log is read. */
export const WHOLE_LOG = 0;

/** A place in a shard or a whole log, with `count` records before it. */
export interface LogCursor {
  readonly logId: string;
  readonly shard: number;
  readonly count: number;
}

export function logCursorText({ logId, shard, count }: LogCursor): string {
  return `${logId}.${shard}.${count}`;
}

export function parseLogCursor(text: string): LogCursor | undefined {
  const [, logId, shard, count] = /^([0-9a-f]{16})\.(\d{1,9})\.(\d{1,15})$/.exec(text) ?? [];
  return logId === undefined ? undefined : { logId, shard: Number(shard), count: Number(count) };
}
