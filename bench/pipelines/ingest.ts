import { grpcSource } from "millrace";
import { type Event, windowJob } from "./events.js";

export default windowJob("ingest", grpcSource<Event>({ time: "ts", maxDelay: "2s", producers: ["0", "1"] }));
