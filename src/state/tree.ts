/**
 * A B+tree of plain arrays, which gives per-key collections an order and an index that a synchronous read can
 * follow. The root lives in its key's cell, so a small collection costs no row of its own.
 *
 *   leaf     [0,    key, value, key, value, ...]
 *   branch   [size, key, page,  key, page,  ...]   `key` is the least that `page` may hold; the first is unused
 *
 * `size` counts the entries below, and is kept up to date in the root only. A node is removed when it is empty,
 * never merged. The root keeps its identity as the tree grows and shrinks.
 */
export type TreeNode = unknown[];
export type TreeKey = string | number;

/** Where the nodes below the root live. */
export interface Pages {
  read(page: number): TreeNode;
  /** Says that a node has changed, or may have. The root is page `ROOT`. */
  touch(page: number): void;
  allocate(node: TreeNode): number;
  free(page: number): void;
}

export const ROOT = 0;
const MAX_NODE_LENGTH = 1 + 2 * 32;

export function emptyTree(): TreeNode {
  return [0];
}

export function treeSize(root: TreeNode): number {
  return (root[0] as number) || (root.length - 1) / 2;
}

/** Numbers sort before strings. */
export function keyIsLess(a: TreeKey, b: TreeKey): boolean {
  return typeof a === typeof b ? a < b : typeof a === "number";
}

/** The index of the first key that is not less than `key`, or the node's length. */
function lowerBound(node: TreeNode, key: TreeKey, firstPair: number): number {
  let low = firstPair;
  let high = node.length >> 1;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (keyIsLess(node[2 * middle + 1] as TreeKey, key)) low = middle + 1;
    else high = middle;
  }
  return 2 * low + 1;
}

/** The index of the pair whose page would hold `key`. */
function childIndex(branch: TreeNode, key: TreeKey): number {
  const index = lowerBound(branch, key, 1);
  return branch[index] === key ? index : index - 2;
}

/** The caller may change an object that it is given, so its node counts as changed. */
function lend(pages: Pages, page: number, value: unknown): unknown {
  if (typeof value === "object") pages.touch(page);
  return value;
}

export function treeGet(pages: Pages, root: TreeNode, key: TreeKey, absent?: unknown): unknown {
  let node = root;
  let page = ROOT;
  while (node[0] !== 0) {
    page = node[childIndex(node, key) + 1] as number;
    node = pages.read(page);
  }
  const index = lowerBound(node, key, 0);
  return index < node.length && node[index] === key ? lend(pages, page, node[index + 1]) : absent;
}

/** The entry nearest to `key` on one side: the greatest below it, the least from it on, or the least above it. */
export function treeNearest(
  pages: Pages,
  node: TreeNode,
  key: TreeKey,
  side: "<" | ">=" | ">",
  page: number = ROOT,
): [TreeKey, unknown] | undefined {
  if (node[0] === 0) {
    let index = lowerBound(node, key, 0);
    if (side === "<") index -= 2;
    else if (side === ">" && node[index] === key) index += 2;
    if (index < 1 || index >= node.length) return undefined;
    return [node[index] as TreeKey, lend(pages, page, node[index + 1])];
  }
  for (let index = childIndex(node, key); index >= 1 && index < node.length; index += side === "<" ? -2 : 2) {
    const child = node[index + 1] as number;
    const entry = treeNearest(pages, pages.read(child), key, side, child);
    if (entry) return entry;
  }
  return undefined;
}

export function treeSet(pages: Pages, root: TreeNode, key: TreeKey, value: unknown): void {
  const size = treeSize(root);
  if (!insert(pages, root, ROOT, key, value)) return;
  if (root.length > MAX_NODE_LENGTH) {
    const right = split(root, key);
    const left = root.splice(0);
    root.push(size + 1, left[1], pages.allocate(left), right[1], pages.allocate(right));
  } else if (root[0] !== 0) root[0] = size + 1;
  pages.touch(ROOT);
}

/** Returns true if the key is new. May leave `node` too long, for its parent to split. */
function insert(pages: Pages, node: TreeNode, page: number, key: TreeKey, value: unknown): boolean {
  if (node[0] === 0) {
    const index = lowerBound(node, key, 0);
    pages.touch(page);
    if (index === node.length) node.push(key, value);
    else if (node[index] !== key) node.splice(index, 0, key, value);
    else {
      node[index + 1] = value;
      return false;
    }
    return true;
  }
  const index = childIndex(node, key);
  const childPage = node[index + 1] as number;
  const child = pages.read(childPage);
  const added = insert(pages, child, childPage, key, value);
  if (child.length > MAX_NODE_LENGTH) {
    const right = split(child, key);
    node.splice(index + 2, 0, right[1], pages.allocate(right));
    pages.touch(page);
  }
  return added;
}

/** Cuts off the upper part. Keys mostly come in ascending order, and then the part left behind stays nearly full. */
function split(node: TreeNode, newKey: TreeKey): TreeNode {
  const pairs = node.length >> 1;
  const kept = node.at(-2) === newKey ? pairs - 4 : pairs >> 1;
  return [node[0], ...node.splice(1 + 2 * kept)];
}

export function treeDelete(pages: Pages, root: TreeNode, key: TreeKey): boolean {
  const size = treeSize(root);
  if (!remove(pages, root, ROOT, key)) return false;
  while (root[0] !== 0 && root.length === 3) {
    const onlyChild = root[2] as number;
    root.splice(0, 3, ...pages.read(onlyChild));
    pages.free(onlyChild);
  }
  if (root[0] !== 0) root[0] = size - 1;
  pages.touch(ROOT);
  return true;
}

function remove(pages: Pages, node: TreeNode, page: number, key: TreeKey): boolean {
  const isLeaf = node[0] === 0;
  const index = isLeaf ? lowerBound(node, key, 0) : childIndex(node, key);
  if (isLeaf) {
    if (node[index] !== key) return false;
  } else {
    const childPage = node[index + 1] as number;
    const child = pages.read(childPage);
    if (!remove(pages, child, childPage, key)) return false;
    if (child.length > 1) return true;
    pages.free(childPage);
  }
  // `splice` would allocate an array for what it removes.
  for (let i = index + 2; i < node.length; i++) node[i - 2] = node[i];
  node.pop();
  node.pop();
  pages.touch(page);
  return true;
}

export function treeClear(pages: Pages, root: TreeNode): void {
  freeBelow(pages, root);
  root.splice(0, root.length, 0);
  pages.touch(ROOT);
}

function freeBelow(pages: Pages, node: TreeNode): void {
  if (node[0] === 0) return;
  for (let index = 2; index < node.length; index += 2) {
    freeBelow(pages, pages.read(node[index] as number));
    pages.free(node[index] as number);
  }
}
