import { CountedWindows } from "./counted-windows.js";
import { FixedWindows } from "./fixed-windows.js";
import type { Grid } from "./grid.js";
import { SessionWindows } from "./session-windows.js";
import { TriggeredSessions } from "./triggered-sessions.js";
import { TriggeredWindows } from "./triggered-windows.js";
import type { WindowRule } from "./window.js";
import type { WindowComputation, WindowStage } from "./window-stage.js";
import { ZonedWindows } from "./zoned-windows.js";

/** The computation that makes windows of this kind. */
export function operatorFor<In>(window: WindowRule, stage: WindowStage<In>): WindowComputation<In> {
  const { trigger } = stage;
  const fixedOn = (grid: Grid): FixedWindows<In> =>
    trigger ? new TriggeredWindows(grid, stage, trigger) : new FixedWindows(grid, stage);
  switch (window.kind) {
    case "fixed":
      return fixedOn(window.grid);
    case "zoned":
      return new ZonedWindows(window, stage, fixedOn) as WindowComputation<In>;
    case "session":
      return trigger ? new TriggeredSessions(window, stage, trigger) : new SessionWindows(window, stage);
    case "counted":
      return new CountedWindows(window, stage) as WindowComputation<In>;
  }
}
