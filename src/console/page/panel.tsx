import type { ComponentChildren, VNode } from "preact";

interface PanelProps {
  readonly title: string;
  /** Shown opposite the title. */
  readonly aside?: ComponentChildren;
  readonly children: ComponentChildren;
}

export function Panel({ title, aside, children }: PanelProps): VNode {
  return (
    <section class="panel" aria-label={title}>
      <div class="panel-head">
        <h2>{title}</h2>
        {aside && <div class="quiet">{aside}</div>}
      </div>
      {children}
    </section>
  );
}

/** The third member is the class of its cells: `figure` to align right, or `data` for users' text. */
export type Column<T> = readonly [title: string, cellOf: (row: T) => ComponentChildren, look?: "figure" | "data"];

interface TableProps<T> {
  readonly label: string;
  readonly rows: readonly T[];
  readonly columns: readonly Column<T>[];
  /** Shown when there are no rows. */
  readonly empty?: string;
}

export function Table<T>({ label, rows, columns, empty }: TableProps<T>): VNode | null {
  if (rows.length === 0) return empty === undefined ? null : <p class="empty">{empty}</p>;
  return (
    <Scroller>
      <table aria-label={label}>
        <thead>
          <tr>
            {columns.map(([title, , look]) => (
              <th key={title} scope="col" class={look}>
                {title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, index) => (
            <tr key={index}>
              {columns.map(([title, cellOf, look]) => (
                <td key={title} class={look}>
                  {cellOf(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </Scroller>
  );
}

export function Scroller({ children }: { readonly children: ComponentChildren }): VNode {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: Safari scrolls by keyboard only what can take the focus.
    <div class="scroller" tabIndex={0}>
      {children}
    </div>
  );
}

export type Fact = readonly [name: string, value: ComponentChildren];

export function Facts({ facts }: { readonly facts: readonly Fact[] }): VNode {
  return (
    <dl class="facts">
      {facts.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

/** Only a picture: the figure always stands beside it. */
export function Bar({ fraction = 0 }: { readonly fraction: number | undefined }): VNode {
  return (
    <span class="meter">
      <span style={{ width: `${fraction * 100}%` }} />
    </span>
  );
}
