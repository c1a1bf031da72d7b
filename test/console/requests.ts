import * as http from "node:http";
import * as https from "node:https";

/** Unlike `fetch`, it sends any Host header and takes a certificate. */
export function ask(url, options = {}): Promise<{ status: number; headers: http.IncomingHttpHeaders; body: string }> {
  return new Promise((resolve, reject) => {
    (url.startsWith("https") ? https : http)
      .request(url, { agent: false, ...options }, async (response) => {
        const body = Buffer.concat(await response.toArray()).toString();
        resolve({ status: response.statusCode, headers: response.headers, body });
      })
      .on("error", reject)
      .end();
  });
}

/** The sum of a metric's samples whose labels hold each of `parts`. Undefined if it has none. */
export function total(text, name, ...parts) {
  const lines = text.split("\n").filter((line) => line.split(/[{ ]/)[0] === name);
  const values = lines
    .filter((line) => parts.every((part) => line.includes(part)))
    .map((line) => line.split(" ").at(-1));
  return values.length > 0
    ? values.reduce((sum, value) => sum + Number(value.replace("Inf", "Infinity")), 0)
    : undefined;
}
