import { MillraceError } from "../../model/errors.js";
import { maskUrl } from "../kit/secrets.js";

/** As in the AWS command line, the key is taken as it is written: nothing is unescaped, and there is no query. */
export interface S3Location {
  readonly bucket: string;
  readonly key: string;
}

export function isS3Url(text: string): boolean {
  return /^s3:\/\//i.test(text);
}

export function parseS3Url(url: string): S3Location {
  const [, bucket, key = ""] = /^s3:\/\/([\w.-]+)(?:\/(.*))?$/is.exec(url) ?? [];
  if (bucket !== undefined) return { bucket, key };
  throw new MillraceError("FIX_USAGE", `"${maskUrl(String(url))}" is not a URL such as s3://BUCKET/FOLDER`);
}

/** The start of the keys of the objects in a folder. */
export function folderPrefix(key: string): string {
  return key === "" || key.endsWith("/") ? key : `${key}/`;
}

export function s3Url({ bucket, key }: S3Location): string {
  return `s3://${bucket}/${key}`;
}
