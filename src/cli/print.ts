import { MillraceError } from "../model/errors.js";

/** Resolves once stdout has taken the text. False once the reader has seen enough, as in `millrace get | head`. */
export function print(text: string): Promise<boolean> {
  return new Promise((resolve, reject) => {
    process.stdout.write(text, (error?: NodeJS.ErrnoException | null) => {
      if (!error || error.code === "EPIPE") resolve(!error);
      else reject(new MillraceError("FIX_OUTPUT", `cannot write to stdout: ${error.message}`, { cause: error }));
    });
  });
}
