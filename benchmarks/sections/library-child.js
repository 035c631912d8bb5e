// Measures the workloads that library.js names, and prints the rows as JSON.
import { createRuntime } from "../../dist/index.js";
import { textOf } from "../drivers/cell.js";
import { isolatedVm, quickJs } from "../drivers/engines.js";
import { Bench, row, timed } from "../measure.js";
import { WORKLOADS } from "../workloads.js";

const { names, ...options } = JSON.parse(process.argv[2]);
const bench = new Bench("library", options);
await using runtime = createRuntime({ tools: { echo: (input) => input } });
const session = runtime.openRawSession();

const rows = [];
for (const { name, source, expected, samples } of WORKLOADS) {
  if (!names.includes(name)) continue;
  const [ours, ...others] = await bench.compare({ name, samples: Math.ceil(samples / 2) }, [
    timed("sealrun", expected, async () => textOf(await session.run(source))),
    timed("isolated-vm", expected, () => isolatedVm.run(source)),
    timed("quickjs-emscripten", expected, () => quickJs.run(source)),
  ]);
  rows.push(...others.map((other) => row(name, ours, other)));
}
console.log(JSON.stringify(rows));
