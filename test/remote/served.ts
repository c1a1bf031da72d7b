import { remote, serve } from "millrace";
import { onTestFinished } from "vitest";

/** The computation behind a real service that lasts as long as the test, and the stage that calls it. */
export async function served(computation, options = {}) {
  const server = await serve(computation, { security: options.security });
  onTestFinished(() => server.close());
  return remote(server.address, { ordered: computation.ordered, timersAtEnd: computation.timersAtEnd, ...options });
}

/** Keeps and produces each key's total. */
export const total = {
  processRecord(ctx, { value }) {
    ctx.state.set((ctx.state.get() ?? 0) + value.n);
    ctx.produce([ctx.key, ctx.state.get()]);
  },
};
