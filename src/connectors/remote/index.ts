export { type RemoteOptions, remote } from "./remote.js";
export { type ComputationServer, type ServeOptions, serve } from "./serve.js";
