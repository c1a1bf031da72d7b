import { useEmulator } from "../support/aws.js";
import { startS3 } from "./server.js";

export const s3 = useEmulator(startS3);
