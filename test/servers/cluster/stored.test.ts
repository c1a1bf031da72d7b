import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { onTestFinished, test } from "vitest";
import { runAsWorker } from "../../stored/cluster-worker.js";
import { FIXTURES, finishService } from "../../stored/stored.js";
import { startPostgres } from "../postgres/server.js";

test("a worker with an empty disk resumes a job from the tables of format 1", async () => {
  const postgres = await startPostgres({ settings: { fsync: "off" } });
  onTestFinished(() => postgres.remove());
  await postgres.query("postgres", gunzipSync(readFileSync(join(FIXTURES, "cluster.sql.gz"))).toString());
  await finishService((app, options) => runAsWorker(postgres.url(), app, options));
}, 300_000);
