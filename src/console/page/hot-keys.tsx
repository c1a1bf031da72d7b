import type { VNode } from "preact";
import { useRef } from "preact/hooks";
import type { HotKey } from "../../vitals/vitals.js";
import { percent } from "./format.js";
import { Bar } from "./panel.js";

const MOST_SHOWN = 6;

interface HotKeysProps {
  readonly hotKeys: readonly HotKey[];
  readonly chosen: string | undefined;
  choose(key: string): void;
}

export function HotKeys({ hotKeys, chosen, choose }: HotKeysProps): VNode {
  const list = useRef<HTMLUListElement>(null);
  const shown = useRef<readonly string[]>([]);
  // Keys keep their places while someone is about to choose one.
  if (!list.current?.matches(":has(:focus-visible, :hover)"))
    shown.current = hotKeys.slice(0, MOST_SHOWN).map(({ key }) => key);
  return (
    <ul class="hot-keys" aria-label="Hot keys" ref={list}>
      {shown.current.map((key) => {
        const share = hotKeys.find((hot) => hot.key === key)?.share;
        return (
          <li key={key}>
            <button type="button" aria-pressed={key === chosen} onClick={() => choose(key)}>
              <code title={key}>{key || '""'}</code> <Bar fraction={share} /> {percent(share)}
            </button>
          </li>
        );
      })}
    </ul>
  );
}
