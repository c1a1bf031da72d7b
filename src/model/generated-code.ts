/**
 * The value of an expression that may use the names in `scope`, or undefined where the process forbids making code.
 * The compiler specialises such code to its one use, which it cannot do for a closure. Callers keep a plain path.
 */
export function generate<Made>(expression: string, scope: Readonly<Record<string, unknown>>): Made | undefined {
  try {
    // As constants, so that calls to them can be inlined.
    return new Function("scope", `const { ${Object.keys(scope)} } = scope;\nreturn ${expression};`)(scope) as Made;
  } catch (error) {
    if (error instanceof EvalError) return undefined;
    throw error;
  }
}
