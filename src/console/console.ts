import type { Security } from "../rpc/security.js";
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
export function openConsole({ listen, security, whyNotReady }: ConsolePlan): Promise<ConsoleServer> {
  const routes: Routes = {};
  const openRoutes: Routes = {
    "/healthz": () => textReply(200, "alive"),
    async "/readyz"() {
      const reason = await whyNotReady().catch(() => "not answering");
      return reason === undefined ? textReply(200, "ready") : textReply(503, reason);
    },
  };
  return serve({ listen, security, routes, openRoutes });
}
