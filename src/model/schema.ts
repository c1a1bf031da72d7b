/**
 * A validator that follows version 1 of Standard Schema, as those of Zod, Valibot and ArkType do. `T` is what it gives.
 *
 * @example
 * const order: Schema<Order> = z.object({ id: z.string(), cents: z.coerce.number().int() });
 */
export interface Schema<T> {
  readonly "~standard": {
    readonly version: 1;
    readonly validate: (value: unknown) => Verdict<T> | Promise<Verdict<T>>;
    readonly types?: { readonly output: T } | undefined;
  };
}

export type Verdict<T> = { readonly value: T; readonly issues?: undefined } | { readonly issues: readonly Issue[] };

export interface Issue {
  readonly message: string;
  readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[] | undefined;
}
