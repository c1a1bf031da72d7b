import { readFile } from "node:fs/promises";
import { MillraceError } from "../model/errors.js";
import type { Vitals } from "../vitals/vitals.js";
import { vitalsJson } from "../vitals/vitals-json.js";
import type { Reply, Route, Routes } from "./server-routes.js";
import type { WatchedJob } from "./watched-job.js";

/** What the build makes of ./page. */
const ASSETS = new URL("../../dist/console/page/", import.meta.url);

/** The web page, and the two questions that it asks. */
export function pageRoutes(job: Pick<WatchedJob, "vitals" | "key">): Routes {
  const replies = new WeakMap<Vitals, Reply>();
  return {
    "/": asset("index.html", "text/html"),
    "/console.js": asset("console.js", "text/javascript"),
    "/console.css": asset("console.css", "text/css"),
    "/icon.svg": asset("icon.svg", "image/svg+xml"),
    "/licenses.txt": asset("licenses.txt", "text/plain"),
    async "/api/vitals"() {
      const vitals = await job.vitals();
      if (!replies.has(vitals)) replies.set(vitals, jsonReply(withoutRepeats(vitals)));
      return replies.get(vitals)!;
    },
    async "/api/key"(query) {
      const [stage, key] = [query.get("stage"), query.get("key")];
      if (stage === null || key === null) throw new MillraceError("FIX_USAGE", "say which, with ?stage=NAME&key=KEY");
      return jsonReply(await job.key(stage, key));
    },
  };
}

function asset(name: string, type: string): Route {
  return async () => ({ type: `${type}; charset=utf-8`, body: await readFile(new URL(name, ASSETS)) });
}

function jsonReply(value: unknown): Reply {
  return { type: "application/json", body: vitalsJson(value) };
}

/** Each shard's samples are most of a reading, and the stages already have the best of them. */
function withoutRepeats(vitals: Vitals): Vitals {
  const shards = vitals.shards.map((shard) =>
    shard.isUp ? { ...shard, keyCounts: [], stages: shard.stages.map((stage) => ({ ...stage, recent: [] })) } : shard,
  );
  return { ...vitals, shards };
}
