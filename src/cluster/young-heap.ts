import { setFlagsFromString } from "node:v8";

/** Twice V8's default, so that most of what a turn allocates dies young. It can be given only as a process starts. */
export const YOUNG_HEAP_FLAG = "--max-semi-space-size=32";

/**
 * While any flag differs from its default, Node distrusts the code that it ships for its own modules, and compiles
 * each afresh. The heap has been laid out by now and keeps its size.
 */
export function forgetYoungHeapFlag(): void {
  setFlagsFromString("--max-semi-space-size=0");
}
