import { randomBytes } from "node:crypto";
import { computation, grpcSink, grpcSource, pipeline } from "millrace";

/** Visits the keys from `first` up to `end`. Only the last of them answers. */
export interface Visit {
  readonly id: number;
  readonly first: number;
  readonly end: number;
}

export interface Answer {
  readonly id: number;
  readonly hadState: boolean;
}

export const STATE_BYTES_PER_KEY = 1024;

const remember = computation<{ key: number; answer: number | undefined }, Answer, Uint8Array>({
  processRecord(ctx, { value: { answer } }) {
    if (answer !== undefined) ctx.produce({ id: answer, hadState: ctx.state.get() !== undefined });
    // Random, so that the store cannot compress it.
    ctx.state.set(randomBytes(STATE_BYTES_PER_KEY));
  },
});

const app = pipeline("recovery");
app
  .read("visits", grpcSource<Visit>())
  .flatMap(({ id, first, end }) =>
    Array.from({ length: end - first }, (_, n) => ({ key: first + n, answer: first + n === end - 1 ? id : undefined })),
  )
  .keyBy(({ key }) => key)
  .process("remember", remember)
  .write("answers", grpcSink());
export default app;
