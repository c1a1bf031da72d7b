import { Metadata, type sendUnaryData, status, type UntypedHandleCall } from "@grpc/grpc-js";
import type { RpcService } from "./method.js";

// A restore loses the records that were acknowledged after its backup, and a producer that sends ids would never
// know. So each `Ingest` call is told the job's generation in this header, and one that shows another is refused.
const GENERATION_HEADER = "millrace-generation";

const FIRST_GENERATION = "never restored";

interface Call {
  readonly metadata: Metadata;
  sendMetadata(headers: Metadata): void;
  emit(event: "error", failure: object): boolean;
}

type Handler = (call: Call, answer?: sendUnaryData<unknown>) => void;

/** The service, for callers that know of no other generation. */
export function withinGeneration(service: RpcService, generation: string = FIRST_GENERATION): RpcService {
  const loss = `the job's state has been replaced (${generation}), so records that it acknowledged may be lost`;
  const details = `${loss}. Make a new client, and send again all that was sent from that time on`;
  const guarded =
    (handle: Handler): Handler =>
    (call, answer) => {
      const [known = generation] = call.metadata.get(GENERATION_HEADER);
      if (known === generation) {
        const headers = new Metadata();
        headers.set(GENERATION_HEADER, generation);
        call.sendMetadata(headers);
        handle(call, answer);
      } else if (answer) answer({ code: status.FAILED_PRECONDITION, details });
      else call.emit("error", { code: status.FAILED_PRECONDITION, details });
    };
  const methods = Object.entries(service.implementation).map(([name, handle]) => [
    name,
    guarded(handle as Handler) as UntypedHandleCall,
  ]);
  return { ...service, implementation: Object.fromEntries(methods) };
}

/** A producer's memory of which generation has answered it. */
export class KnownGeneration {
  #generation: string | undefined;

  showIn(metadata: Metadata): Metadata {
    if (this.#generation !== undefined) metadata.set(GENERATION_HEADER, this.#generation);
    return metadata;
  }

  readonly learn = (headers: Metadata): void => {
    this.#generation ??= headers.get(GENERATION_HEADER)[0]?.toString();
  };
}
