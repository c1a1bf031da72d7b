import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import { useWidth } from "./element-width.js";
import { UNKNOWN } from "./format.js";

const HEIGHT_PX = 140;
const Y_AXIS_PX = 50;
const HALF_LABEL_PX = 24;
const DARK = matchMedia("(prefers-color-scheme: dark)");

export interface Series {
  readonly name: string;
  /** A colour of the style sheet. */
  readonly tone: "info" | "violet" | "warn";
  readonly values: readonly (number | null)[];
  /** What the legend says while nothing is pointed at. By default the last value. */
  readonly summary?: string;
}

/** How a chart is drawn. It must stay the same object, or the chart is made anew. */
export interface PlotStyle {
  readonly xAxis: Pick<uPlot.Axis, "incrs" | "space">;
  readonly xRange: uPlot.Scale.Range;
  readonly yAxis?: Pick<uPlot.Axis, "incrs" | "splits">;
  readonly yScale: uPlot.Scale;
  readonly hasBars?: boolean;
  spellX(x: number): string;
  spellY(y: number): string;
}

interface PlotProps {
  readonly title: string;
  readonly note: string;
  readonly look: PlotStyle;
  readonly xs: readonly number[];
  readonly series: readonly Series[];
}

/** A chart whose legend gives its figures as text: the latest, or those under the pointer. */
export function Plot({ title, note, look, xs, series }: PlotProps): VNode {
  const frame = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot | null>(null);
  const width = useWidth(frame);
  const isDark = useDark();
  const [pointedAt, pointAt] = useState<number>();
  useEffect(() => {
    if (width === 0) return undefined;
    const setCursor = [({ cursor }: uPlot): void => pointAt(cursor.idx ?? undefined)];
    plot.current = new uPlot(
      { ...optionsOf(look, series), width, hooks: { setCursor } },
      [[], ...series.map(() => [])],
      frame.current!,
    );
    return () => plot.current?.destroy();
  }, [look, width, isDark]);
  useEffect(() => {
    plot.current?.setData([[...xs], ...series.map(({ values }) => [...values])]);
  }, [xs, width, isDark]);

  const x = xs[pointedAt ?? -1];
  const figureOf = ({ values, summary }: Series): string => {
    if (x === undefined && summary !== undefined) return summary;
    const value = values.at(x === undefined ? -1 : pointedAt!);
    return typeof value === "number" ? look.spellY(value) : UNKNOWN;
  };
  return (
    <section class="panel chart" aria-label={title}>
      <div class="panel-head">
        <h2>{title}</h2>
        <div class="quiet">{x === undefined ? note : look.spellX(x)}</div>
      </div>
      <div class="canvas" ref={frame} style={{ height: `${HEIGHT_PX}px` }} aria-hidden="true" />
      <ul class="legend">
        {series.map((one) => (
          <li key={one.tone} class={`dot ${one.tone}`}>
            {one.name} <b>{figureOf(one)}</b>
          </li>
        ))}
      </ul>
    </section>
  );
}

function optionsOf(look: PlotStyle, series: readonly Series[]): Omit<uPlot.Options, "width"> {
  // A canvas knows nothing of the style sheet.
  const theme = getComputedStyle(document.body);
  const colour = (name: string): string => theme.getPropertyValue(`--${name}`);
  const axis = { stroke: colour("quiet"), font: `11px ${theme.fontFamily}`, ticks: { show: false }, gap: 4 };
  // A label that the right edge would cut is left out.
  const xLabels: uPlot.Axis.Values = (plot, xs) =>
    xs.map((x) => (plot.valToPos(x, "x") + HALF_LABEL_PX < plot.width - Y_AXIS_PX ? look.spellX(x) : null));
  const yLabels: uPlot.Axis.Values = (_, ys) => ys.map((y) => (y === null ? null : y === 0 ? "0" : look.spellY(y)));
  return {
    height: HEIGHT_PX,
    padding: [8, 4, 0, 0],
    legend: { show: false },
    cursor: { y: false, points: { show: false }, drag: { x: false } },
    scales: { x: { time: false, range: look.xRange }, y: look.yScale },
    axes: [
      { ...axis, ...look.xAxis, size: 22, grid: { show: false }, values: xLabels },
      {
        ...axis,
        ...look.yAxis,
        size: Y_AXIS_PX,
        space: 26,
        grid: { stroke: colour("faint"), width: 1 },
        values: yLabels,
      },
    ],
    series: [
      {},
      ...series.map(({ tone }, index) => ({
        stroke: colour(tone),
        points: { show: false },
        ...(look.hasBars
          ? { width: 0, fill: colour(tone), paths: uPlot.paths.bars!({ size: [0.75, 18] }) }
          : { width: 1.5, fill: index === 0 ? `${colour(tone)}1c` : undefined }),
      })),
    ],
  };
}

function useDark(): boolean {
  const [isDark, setDark] = useState(DARK.matches);
  useEffect(() => {
    const follow = (): void => setDark(DARK.matches);
    DARK.addEventListener("change", follow);
    return () => DARK.removeEventListener("change", follow);
  }, []);
  return isDark;
}
