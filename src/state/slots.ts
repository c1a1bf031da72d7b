/** Shards own ranges of slots. Like the hash, this is part of the stored format. */
export const SLOT_COUNT = 4096;

/** FNV-1a over the UTF-16 code units, then a multiply and shift, so that similar keys land far apart. */
export function slotOf(key: string): number {
  let hash = 0x811c9dc5;
  for (let i = 0; i < key.length; i++) hash = Math.imul(hash ^ key.charCodeAt(i), 0x01000193);
  return Math.imul(hash ^ (hash >>> 15), 0x2c1b3c6d) >>> 20;
}
