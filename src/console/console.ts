import type { Security } from "../rpc/security.js";
import { EXPOSITION_TYPE } from "./exposition.js";
import { metricsText } from "./metrics.js";
import { pageRoutes } from "./page-routes.js";
import { type ConsoleServer, serve } from "./server.js";
import { type Routes, textReply } from "./server-routes.js";
import type { WatchedJob } from "./watched-job.js";

export interface ConsolePlan {
  /** HOST:PORT. */
  readonly listen: string;
  readonly security: Security;
  readonly job: WatchedJob;
  /** Why the process cannot take calls, if so. Anyone may read it. */
  whyNotReady(): Promise<string | undefined>;
}

/** Serves the page, the metrics and the probes. It needs nothing of the job yet. */
export function openConsole({ listen, security, job, whyNotReady }: ConsolePlan): Promise<ConsoleServer> {
  const routes: Routes = {
    ...pageRoutes(job),
    async "/metrics"() {
      const own = job.isAttached ? await job.ownVitals() : undefined;
      return { type: EXPOSITION_TYPE, body: metricsText(own, (await whyNotReady()) === undefined) };
    },
  };
  const openRoutes: Routes = {
    "/healthz": () => textReply(200, "alive"),
    async "/readyz"() {
      const reason = await whyNotReady().catch(() => "starting");
      return reason === undefined ? textReply(200, "ready") : textReply(503, reason);
    },
  };
  return serve({ listen, security, routes, openRoutes });
}
