import picomatch from "picomatch";
import { folderPrefix, parseS3Url } from "./location.js";

/** The objects that one URL means. */
export interface Selection {
  readonly url: string;
  readonly bucket: string;
  /** All of their keys start with it. */
  readonly prefix: string;
  has(key: string): boolean;
}

/** Markers and drafts, by Hadoop's convention. A name that ends in `/` is a console's way to show an empty folder. */
const HIDDEN = /(^|\/)[._]|\/$/;

/** A URL names an object, a folder with all that is below it, or a glob of objects and folders. */
export function select(url: string): Selection {
  const { bucket, key: name } = parseS3Url(url);
  const globAt = name.search(/[*?[{]/);
  const prefix = globAt < 0 ? name : name.slice(0, globAt);
  const folder = folderPrefix(name);
  const root = globAt < 0 ? folder : prefix.slice(0, prefix.lastIndexOf("/") + 1);
  const globs = [name, `${folder}**`].map((glob) => glob.slice(root.length));
  const matches = globAt < 0 ? undefined : picomatch(globs, { nonegate: true, windows: false });
  // What the user has spelt out is not hidden.
  const spelt = globAt >= 0 && /(^|\/)[._]/.test(name.slice(root.length)) ? /\/$/ : HIDDEN;
  return {
    url,
    bucket,
    prefix,
    has(key): boolean {
      if (key === name) return !key.endsWith("/");
      const rest = key.slice(root.length);
      if (!key.startsWith(root) || rest === "" || spelt.test(rest)) return false;
      return !matches || matches(rest) || key.startsWith(folder);
    },
  };
}
