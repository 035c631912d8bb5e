// The long runs of many cells: npm run soak -- [--cells N] [--kills N] [--only forks|leaks|chaos|kills|postgres-kills]
import { parseArgs } from "node:util";
import { chaos } from "./soak/chaos.js";
import { forks } from "./soak/forks.js";
import { kills } from "./soak/kills.js";
import { leaks } from "./soak/leaks.js";

const PARTS = { forks, leaks, chaos, kills, "postgres-kills": (wanted) => kills(wanted, true) };

function refuse(message) {
  console.error(message);
  process.exit(2);
}

const { values } = parseArgs({
  options: {
    cells: { type: "string", default: "100000" },
    kills: { type: "string", default: "1000" },
    only: { type: "string" },
  },
});
for (const flag of ["cells", "kills"]) {
  const count = Number(values[flag]);
  if (!(Number.isSafeInteger(count) && count > 0)) {
    refuse(`--${flag} must be a whole number above zero`);
  }
}
const names = Object.keys(PARTS).filter((name) => name === (values.only ?? name));
if (names.length === 0) refuse(`--only must be one of ${Object.keys(PARTS).join(", ")}`);

for (const name of names) {
  console.log(`== ${name}`);
  for (const fault of await PARTS[name](
    Number(name.endsWith("kills") ? values.kills : values.cells),
  )) {
    console.error(`FAILED: ${fault}`);
    process.exitCode = 1;
  }
}
