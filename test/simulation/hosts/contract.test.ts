import { testDatabaseContract } from "./database-contract.js";
import { MemoryDatabase } from "./memory-database.js";

testDatabaseContract(async (job) => {
  const database = new MemoryDatabase(job, () => 0);
  return { registry: database, log: database, blobs: database };
});
