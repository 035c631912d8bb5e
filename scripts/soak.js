// The long runs of many cells: npm run soak -- [--cells N] [--only leaks|chaos]
import { parseArgs } from "node:util";
import { chaos } from "./soak/chaos.js";
import { leaks } from "./soak/leaks.js";

const PARTS = { leaks, chaos };

function refuse(message) {
  console.error(message);
  process.exit(2);
}

const { values } = parseArgs({
  options: { cells: { type: "string", default: "100000" }, only: { type: "string" } },
});
const cellCount = Number(values.cells);
if (!(Number.isSafeInteger(cellCount) && cellCount > 0)) {
  refuse("--cells must be a whole number above zero");
}
const names = Object.keys(PARTS).filter((name) => name === (values.only ?? name));
if (names.length === 0) refuse(`--only must be ${Object.keys(PARTS).join(" or ")}`);

for (const name of names) {
  console.log(`== ${name}`);
  for (const fault of await PARTS[name](cellCount)) {
    console.error(`FAILED: ${fault}`);
    process.exitCode = 1;
  }
}
