// What a process of its own costs a tenant that has never been seen.
import { setTimeout as sleep } from "node:timers/promises";
import { createRuntime } from "../../dist/index.js";
import { timePerCell } from "../drivers/cell.js";
import { row } from "../measure.js";

const TRIVIAL = { source: "return 1 + 1;", expected: "2" };
const WAITING = { source: "return await tools.wait();", expected: "2" };
const WANTED_PER_SECOND = 300;

let lastTenant = 0;
const NEW = () => `tenant ${++lastTenant}`;
const SAME = (lane) => `lane ${lane}`;

const CASES = [
  {
    name: "trivial runCode, idle",
    samples: 200,
    sides: [
      { name: "new tenant", tenantOf: NEW, workload: TRIVIAL },
      { name: "warm tenant", tenantOf: SAME, workload: TRIVIAL },
    ],
    target: () => 3,
  },
  {
    name: "runs that each wait 1 s",
    samples: 5,
    sides: [
      { name: "64 new tenants", tenantOf: NEW, workload: WAITING, lanes: 64, isTotal: true },
      { name: "one", tenantOf: NEW, workload: WAITING },
    ],
    target: () => 1.2,
  },
  {
    name: "trivial runCode, 8 at once, per run",
    samples: 9,
    sides: [
      { name: "new tenants", tenantOf: NEW, workload: { ...TRIVIAL, cells: 50 }, lanes: 8 },
      { name: "warm tenants", tenantOf: SAME, workload: { ...TRIVIAL, cells: 50 }, lanes: 8 },
    ],
    target: ({ median }) => 1000 / WANTED_PER_SECOND / median,
  },
];

function contender(stack, { name, tenantOf, workload, lanes = 1, isTotal }) {
  const tools = { wait: () => sleep(1000, 2) };
  const runtime = stack.use(createRuntime({ tools, requireConfinement: true }));
  const sessions = Array.from({ length: lanes }, (_, lane) => ({
    async run(source) {
      const { value, error } = await runtime.runCode(source, { tenant: tenantOf(lane) });
      return error?.message ?? JSON.stringify(value);
    },
  }));
  return {
    name,
    sample: async () => (await timePerCell(sessions, workload)) * (isTotal ? lanes : 1),
  };
}

export async function* tenants(bench) {
  for (const measurement of bench.select(CASES)) {
    await using stack = new AsyncDisposableStack();
    const contenders = measurement.sides.map((side) => contender(stack, side));
    const [subject, baseline] = await bench.compare(measurement, contenders);
    yield row(measurement.name, subject, baseline, measurement.target(baseline));
  }
}
