import { basename } from "node:path";

const NUMBERED = /^(.*\.[a-z]+)[._-]\d[\d._-]*(?:\.gz)?$/i;

/** The path without the number or date that rotation has added: `app.log` for `app.log.2.gz`. */
export function unrotated(path: string): string {
  return NUMBERED.exec(path)?.[1] ?? path;
}

/** The paths that this one could be a rotation of: `app`, `app.log` and `app.log.2` for `app.log.2.gz`. */
export function possibleOriginals(path: string): string[] {
  const name = basename(path);
  return [...name.matchAll(/(?<=.)[._-](?=.)/g)].map(({ index }) => path.slice(0, index - name.length));
}

/** True for `app.log.1`, `app.log-20260131` or `app.log.2.gz`, beside `app.log` or another of its rotations. */
export function isRotation(path: string, original: string): boolean {
  return path !== original && possibleOriginals(path).includes(unrotated(original));
}

/** Also passes `app-2026-01-31.log.gz`, and `app.log` in another folder. Other files may start alike by chance. */
export function copiesOf(original: string): (path: string) => boolean {
  const stem = basename(original).split(".")[0]!;
  return (path) =>
    path.includes(stem) && basename(path).startsWith(stem) && /^(?:$|[._-])/.test(basename(path).slice(stem.length));
}
