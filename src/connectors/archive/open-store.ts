import { MillraceError } from "../../model/errors.js";
import { maskUrl } from "../kit/secrets.js";
import { isS3Url } from "../s3/location.js";
import { folderStore } from "./folder-store.js";
import type { ObjectStore, StoreOptions } from "./object-store.js";

/** `location` is a path or an `s3://` URL. */
export async function openObjectStore(location: string, options: StoreOptions): Promise<ObjectStore> {
  if (isS3Url(location)) return (await import("./s3-store.js")).S3Store.open(location, options);
  refuseOtherUrl(location);
  return folderStore(location);
}

/** It would otherwise be taken for a path, and make a folder with a name such as `gs:`. */
export function refuseOtherUrl(path: string): void {
  if (!/^\w{2,}:\/\//.test(path)) return;
  throw new MillraceError("FIX_USAGE", `${maskUrl(path)} is neither a path nor an s3:// URL`);
}
