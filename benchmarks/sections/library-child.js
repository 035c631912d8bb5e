// Measures the workloads that library.js names, and prints the rows as JSON.
import { createRuntime } from "../../dist/index.js";
import { echoes, textOf, timePerCell } from "../drivers/cell.js";
import { runInIsolatedVm, runInQuickJs } from "../drivers/engines.js";
import { Bench, row } from "../measure.js";
import { WORKLOADS } from "../workloads.js";

const { names, ...options } = JSON.parse(process.argv[2]);
const bench = new Bench("library", options);

async function echo(input) {
  echoes.count++;
  return input;
}

await using runtime = createRuntime({ tools: { echo }, requireConfinement: true });
const session = runtime.openRawSession();
const engines = {
  sealrun: async (source) => textOf(await session.run(source)),
  "isolated-vm": (source) => runInIsolatedVm(source, echo),
  "quickjs-emscripten": (source) => runInQuickJs(source, echo),
};

const rows = [];
for (const workload of WORKLOADS.filter(({ name }) => names.includes(name))) {
  const [ours, isolatedVm, quickJs] = await bench.compare(
    workload,
    Object.entries(engines).map(([name, run]) => ({
      name,
      sample: () => timePerCell([{ run }], workload),
    })),
  );
  rows.push(row(workload.name, ours, isolatedVm, workload.targets.library));
  rows.push(row(workload.name, ours, quickJs));
}
console.log(JSON.stringify(rows));
