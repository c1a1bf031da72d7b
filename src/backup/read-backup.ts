import { faultOfCut } from "./consistency.js";
import { type CutFolder, unpackFolder } from "./cut.js";
import { damagedBackup, decodeFrames, type Frame, understood } from "./frames.js";
import { isWhole, type Page, rowCountOf } from "./page.js";

export interface BackupContents {
  readonly id: string;
  readonly takenMs: number;
  readonly folders: readonly CutFolder[];
}

export interface OpenBackup extends BackupContents {
  /** Throws unless the backup is whole, so nothing made from the pages may be used before they have ended. */
  readonly pages: AsyncIterable<Page>;
}

/** Reads a backup's header, and verifies that its cut is consistent. `name` is for messages. */
export async function openBackup(name: string, chunks: AsyncIterable<Uint8Array>): Promise<OpenBackup> {
  const frames = decodeFrames(name, chunks);
  try {
    const { header } = await nextFrame(name, frames);
    if (!header) throw damagedBackup(name, "it does not start with its header");
    const { folders, fault } = understood(name, "its header", () => {
      const unpacked = header.folders!.map(unpackFolder);
      return { folders: unpacked, fault: faultOfCut(unpacked) };
    });
    if (fault !== undefined) throw damagedBackup(name, `it is not one consistent cut, since ${fault}`);
    return { id: header.id!, takenMs: header.takenMs!, folders, pages: pagesOf(name, folders, frames) };
  } catch (error) {
    await frames.return(undefined);
    throw error;
  }
}

/** Reads a backup to its end, and keeps none of its rows. */
export async function verifyBackup(name: string, chunks: AsyncIterable<Uint8Array>): Promise<BackupContents> {
  const { pages, ...contents } = await openBackup(name, chunks);
  for await (const _ of pages);
  return contents;
}

async function* pagesOf(name: string, folders: CutFolder[], frames: AsyncGenerator<Frame>): AsyncGenerator<Page> {
  const counts = new Map(folders.flatMap(({ shards }) => shards.map((shard): [string, number] => [shard.name, 0])));
  try {
    let frame = await nextFrame(name, frames);
    for (; frame.page; frame = await nextFrame(name, frames)) {
      const page = frame.page as Page;
      const count = counts.get(page.shard);
      if (count === undefined) throw damagedBackup(name, `it has rows of an unlisted shard, ${page.shard}`);
      if (!isWhole(page)) throw damagedBackup(name, `a page of shard ${page.shard} is garbled`);
      counts.set(page.shard, count + rowCountOf(page));
      yield page;
    }
    for (const [shard, count] of counts) {
      if (count !== Number(frame.end?.rows?.[shard])) throw damagedBackup(name, `rows of shard ${shard} are missing`);
    }
    if (!(await frames.next()).done) throw damagedBackup(name, "it goes on after its end");
  } finally {
    await frames.return(undefined);
  }
}

async function nextFrame(name: string, frames: AsyncGenerator<Frame>): Promise<Frame> {
  const { done, value } = await frames.next();
  if (done) throw damagedBackup(name, "it is cut short");
  return value;
}
