import { events, windowJob } from "./events.js";

export default windowJob("library", events());
