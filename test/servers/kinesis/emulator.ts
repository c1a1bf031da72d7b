import { useEmulator } from "../support/aws.js";
import { startKinesis } from "./server.js";

export const kinesis = useEmulator(startKinesis);
