import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import type { ServiceDefinition, UntypedHandleCall, UntypedServiceImplementation } from "@grpc/grpc-js";
import protobuf from "protobufjs/minimal.js";
import type { RpcService } from "./method.js";

export const HEALTH_SERVICE = "grpc.health.v1.Health";
/** These services are served, but not listed. */
const INTERNAL = "millrace.internal.";

const HEALTH_METHODS = [
  { path: `/${HEALTH_SERVICE}/Check`, requestStream: false, responseStream: false },
  { path: `/${HEALTH_SERVICE}/List`, requestStream: false, responseStream: false },
  { path: `/${HEALTH_SERVICE}/Watch`, requestStream: false, responseStream: true },
];
const REFLECTION_METHODS = ["v1", "v1alpha"].map((version) => ({
  path: `/grpc.reflection.${version}.ServerReflection/ServerReflectionInfo`,
  requestStream: true,
  responseStream: true,
}));

type Outline = (typeof HEALTH_METHODS)[number];

interface Registrar {
  addService(definition: ServiceDefinition, implementation: UntypedServiceImplementation): void;
}

interface LoadedMethod {
  readonly definition: ServiceDefinition[string];
  readonly handler: (...args: unknown[]) => void;
}

const require = createRequire(import.meta.url);

/** Health checks and reflection for a server that has these services. */
export function standardServices(services: readonly RpcService[]): RpcService[] {
  const paths = services.flatMap(({ definition }) => Object.values(definition).map(({ path }) => path));
  const names = [...new Set(paths.map((path) => path.split("/")[1]!))].filter((name) => !name.startsWith(INTERNAL));
  return [
    loadedOnFirstCall(HEALTH_METHODS, (registrar) => {
      const { HealthImplementation } = require("grpc-health-check") as typeof import("grpc-health-check");
      const statuses = Object.fromEntries(["", ...names].map((name) => [name, "SERVING" as const]));
      new HealthImplementation(statuses).addToServer(registrar);
    }),
    loadedOnFirstCall(REFLECTION_METHODS, (registrar) => {
      const { ReflectionService } = require("@grpc/reflection") as typeof import("@grpc/reflection");
      // Of a package definition, the library reads only the descriptors.
      const definitions = { all: { fileDescriptorProtos: fileDescriptors() } } as never;
      new ReflectionService(definitions, { services: [...names, HEALTH_SERVICE] }).addToServer(registrar);
    }),
  ];
}

/** These libraries parse proto files as they load, which a process that is restarting should not wait for. */
function loadedOnFirstCall(outlines: readonly Outline[], load: (registrar: Registrar) => void): RpcService {
  const methods = new Map<string, LoadedMethod>();
  const addService: Registrar["addService"] = (definitions, handlers) => {
    for (const [name, definition] of Object.entries(definitions)) {
      const handler = handlers[name] ?? handlers[definition.originalName ?? name];
      methods.set(definition.path, { definition, handler: handler as LoadedMethod["handler"] });
    }
  };
  const loaded = (path: string): LoadedMethod => {
    if (methods.size === 0) load({ addService });
    return methods.get(path)!;
  };
  const definition: Record<string, ServiceDefinition[string]> = {};
  const implementation: Record<string, UntypedHandleCall> = {};
  for (const outline of outlines) {
    const { path } = outline;
    definition[path] = {
      ...outline,
      requestSerialize: (request) => loaded(path).definition.requestSerialize(request),
      requestDeserialize: (bytes) => loaded(path).definition.requestDeserialize(bytes),
      responseSerialize: (response) => loaded(path).definition.responseSerialize(response),
      responseDeserialize: (bytes) => loaded(path).definition.responseDeserialize(bytes),
    };
    implementation[path] = (...args: unknown[]): void => loaded(path).handler(...args);
  }
  return { definition, implementation };
}

/** The build writes a `FileDescriptorSet`, whose only field is the list of files. */
function fileDescriptors(): Uint8Array[] {
  const reader = protobuf.Reader.create(readFileSync(new URL("../generated/descriptors.binpb", import.meta.url)));
  const files: Uint8Array[] = [];
  while (reader.pos < reader.len) {
    reader.uint32();
    files.push(reader.bytes());
  }
  return files;
}
