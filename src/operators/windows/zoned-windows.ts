import { MillraceError } from "../../model/errors.js";
import { type KeyedRecord, MAX_TIME, type Timer } from "../../model/record.js";
import { timeZone } from "../../model/time-zone.js";
import type { Row } from "../aggregates/columns.js";
import { spliced } from "./axis.js";
import type { FixedWindows } from "./fixed-windows.js";
import { Grid } from "./grid.js";
import type { ZoneRule } from "./window.js";
import type { WindowComputation, WindowContext, WindowStage } from "./window-stage.js";

/**
 * The zones that a key's windows follow: `zones[i + 1]` takes over at the position `changes[i]`. No window that holds
 * a record ends after the position `horizon`.
 */
type Calendar = [zones: string[], changes: number[], horizon: number];
type ZonedContext<In> = WindowContext<In, Calendar>;

/** More than any two zones' clocks differ by. */
const ZONE_SPREAD_MS = 2 * 86_400_000;
const MAX_CACHED_CALENDARS = 4096;
const FORGET = "zone";

/**
 * Fixed windows in each key's own time zone. When a key's zone changes, the windows that hold records keep their
 * bounds, and the next one starts where they end. So no instant is in two billing months, or in none.
 */
export class ZonedWindows<In> implements WindowComputation<In, Calendar> {
  private readonly byCalendar = new Map<string, FixedWindows<In>>();

  constructor(
    private readonly rule: ZoneRule,
    private readonly stage: WindowStage<In>,
    private readonly windowsOn: (grid: Grid) => FixedWindows<In>,
  ) {}

  /** Only a record that is behind can find a window fired. */
  readonly ordered = (_ctx: ZonedContext<In>, record: KeyedRecord<In>): boolean =>
    record.due > record.timestamp + this.stage.lagMs;

  processRecord(ctx: ZonedContext<In>, record: KeyedRecord<In>): void {
    const zone = this.zoneOf(ctx.key);
    const calendar = ctx.state.get() ?? [[zone], [], Number.NEGATIVE_INFINITY];
    if (calendar[0].at(-1) !== zone) moveTo(calendar, zone);
    const windows = this.windowsOf(calendar);
    windows.processRecord(ctx, record);

    const { grid } = windows;
    const horizon = grid.lastWindow(grid.axis.positionAt(record.timestamp)) + grid.size;
    if (!(horizon > calendar[2])) return;
    calendar[2] = horizon;
    this.dropPastZones(calendar, grid, ctx.watermark);
    ctx.state.set(calendar);
    ctx.setTimer(FORGET, Math.min(MAX_TIME, this.settledAt(grid, horizon)));
  }

  processTimer(ctx: ZonedContext<In>, timer: Timer): void {
    if (timer.tag === FORGET) ctx.state.clear();
    else this.windowsOf(ctx.state.get()!).processTimer(ctx, timer);
  }

  view(ctx: ZonedContext<In>): Row[] | undefined {
    const calendar = ctx.state.get();
    return calendar && this.windowsOf(calendar).view(ctx);
  }

  private zoneOf(key: string): string {
    const name: unknown = this.rule.zoneOf(key);
    try {
      if (typeof name === "string") return timeZone(name, "timeZone").name;
    } catch {
      // Refused below, as a fault of the user's function and with the key.
    }
    const problem = `${typeof name === "string" ? JSON.stringify(name) : String(name)} is not a time zone`;
    const advice = 'return an IANA name like "Europe/Berlin" for every key, or "UTC" for one that has none';
    throw new MillraceError("FIX_HANDLER", `the timeZone of key ${JSON.stringify(key)}: ${problem}; ${advice}`);
  }

  /** When the windows that end at `position` have closed, in whichever zone. */
  private settledAt(grid: Grid, position: number): number {
    return this.stage.closesAt(grid.axis.instantAt(position)) + ZONE_SPREAD_MS;
  }

  private dropPastZones([zones, changes]: Calendar, grid: Grid, watermark: number): void {
    while (changes.length > 0 && this.settledAt(grid, changes[0]! + grid.size) < watermark) {
      zones.shift();
      changes.shift();
    }
  }

  private windowsOf([zones, changes]: Calendar): FixedWindows<In> {
    const name = changes.length === 0 ? zones[0]! : `${zones} ${changes}`;
    let windows = this.byCalendar.get(name);
    if (windows === undefined) {
      const [first, ...later] = zones.map((zone) => this.rule.gridIn(timeZone(zone, "a stored time zone")));
      const axis = later.reduce((before, grid, index) => spliced(before, changes[index]!, grid.axis), first!.axis);
      windows = this.windowsOn(new Grid(axis, first!.size, first!.slide));
      if (this.byCalendar.size >= MAX_CACHED_CALENDARS) this.byCalendar.clear();
      this.byCalendar.set(name, windows);
    }
    return windows;
  }
}

function moveTo([zones, changes, horizon]: Calendar, zone: string): void {
  // A zone that no record has reached yet is simply replaced.
  if (changes.at(-1) === horizon) zones.pop();
  else changes.push(horizon);
  zones.push(zone);
}
