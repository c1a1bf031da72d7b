// Compiled, never run: the types that a log gives a stream.
import { archiveSource, backfill, type KeyedStream, logSource, pipeline } from "millrace";
import { z } from "zod";

const schema = z.object({ cents: z.number() });
const app = pipeline("types");
const keyed = logSource("127.0.0.1:7500", "orders", { keyed: true, schema });
const history = archiveSource("archive", { keyed: true, schema });

app.read("keyed", keyed) satisfies KeyedStream<{ cents: number }>;
app.read("both", backfill(history, keyed, { cutover: 0 })) satisfies KeyedStream<{ cents: number }>;
// @ts-expect-error Its keys were not asked for.
app.read("plain", logSource("127.0.0.1:7500", "orders", { schema })) satisfies KeyedStream<{ cents: number }>;
