// Fuzzes every parser with fresh seeds, side by side: npm run fuzz -- [--minutes N]
import { parseArgs } from "node:util";
import { isMainThread, Worker, workerData } from "node:worker_threads";
import * as fc from "fast-check";
import { properties } from "../test/fuzz/properties.js";

const RUNS_PER_SEED = 1000;

if (isMainThread) {
  const { values } = parseArgs({ options: { minutes: { type: "string", default: "10" } } });
  const minutes = Number(values.minutes);
  if (!(minutes > 0)) {
    console.error("--minutes must be a number above zero");
    process.exit(2);
  }
  for (const name of Object.keys(properties)) {
    new Worker(import.meta.filename, { workerData: { name, minutes } }).on("error", (error) => {
      console.error(`${name}: FAILED`, error);
      process.exitCode = 1;
    });
  }
} else {
  const { name, minutes } = workerData;
  const deadline = performance.now() + minutes * 60_000;
  let runs = 0;
  do {
    await fc.assert(properties[name], { numRuns: RUNS_PER_SEED });
    runs += RUNS_PER_SEED;
  } while (performance.now() < deadline);
  console.log(`${name}: ${runs.toLocaleString("en")} inputs passed`);
}
