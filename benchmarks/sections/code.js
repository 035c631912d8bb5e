// What `runCode` and the web globals add to a cell, and `runCode` beside Vercel's `run` package.
import { run } from "run";
import { createRuntime } from "../../dist/index.js";
import { echoes, textOf, timePerCell } from "../drivers/cell.js";
import { row } from "../measure.js";
import { trivial } from "../workloads.js";

const TYPES_ALLOWANCE_MS = 5;
const SCHEMA_ALLOWANCE_MS = 0.05;
const SMALL_SCHEMA = {
  type: "object",
  properties: { n: { type: "integer", minimum: 0 }, note: { type: "string", maxLength: 80 } },
  required: ["n"],
};
const TRIVIAL_BODY = { source: "return 1 + 1;", expected: "2" };

const CALLS_IN_TURN = {
  source: `
    let sum = 0;
    for (let n = 0; n < 100; n++) sum += (await tools.echo({ n })).n;
    return sum;`,
  expected: "4950",
  calls: 100,
};

const COMPUTE_LOOP = {
  source: `
    let primes = 0;
    for (let n = 2; n < 100000; n++) {
      let divisor = 2;
      while (divisor * divisor <= n && n % divisor !== 0) divisor++;
      if (divisor * divisor > n) primes++;
    }
    return primes;`,
  expected: "9592",
};

/** Interfaces and typed functions, each of which is called. */
function typedBody(bytes) {
  let source = "let total: number = 0;\n";
  let count = 0;
  for (; source.length < bytes; count++) {
    source += `interface Order${count} { id: string; amounts: number[]; note?: string }
function sum${count}<T extends Order${count}>(order: T): number {
  return order.amounts.reduce((sum: number, amount: number): number => sum + amount, 0);
}
total += sum${count}({ id: "a", amounts: [1, 2] } as Order${count});\n`;
  }
  return { source: `${source}return total;`, expected: String(3 * count) };
}

async function echo(input) {
  echoes.count++;
  return input;
}

function valueOf({ category, error, value }) {
  if (category !== "completed") throw new Error(`the code failed: ${error.message}`);
  return JSON.stringify(value);
}

async function runInPeer(source) {
  const { status, value } = await run({ source, hostFunctions: { tools: { echo } } });
  if (status !== "completed") throw new Error(`the run ended as ${status}`);
  return JSON.stringify(value);
}

/** Each contender has a runtime of its own, since a worker's spare isolate suits one kind of cell. */
function contender(name, workload, runIn, settings) {
  return (stack) => {
    const runtime = stack.use(
      createRuntime({ tools: { echo }, requireConfinement: true, ...settings }),
    );
    const session = { run: (source) => runIn(runtime, source) };
    return { name, sample: () => timePerCell([session], workload) };
  };
}

const runCode = async (runtime, source) => valueOf(await runtime.runCode(source));
const asCode = (name, workload, settings) => contender(name, workload, runCode, settings);
const asRaw = (name, settings) =>
  contender(
    name,
    trivial,
    async (runtime, source) => textOf(await runtime.runRaw(source)),
    settings,
  );
const inPeer = (workload) => () => ({
  name: "run",
  sample: () => timePerCell([{ run: runInPeer }], workload),
});

const besidePeer = (name, workload, samples) => ({
  name: `${name}, beside run`,
  samples,
  sides: [asCode("runCode", workload), inPeer(workload)],
  target: () => 1,
});

const CASES = [
  {
    name: "trivial JavaScript",
    samples: 200,
    sides: [asCode("runCode", TRIVIAL_BODY), asRaw("runRaw")],
    target: () => 1.2,
  },
  {
    name: "2 KB of TypeScript",
    samples: 100,
    sides: [asCode("runCode", typedBody(2048)), asCode("trivial runCode", TRIVIAL_BODY)],
    target: ({ median }) => (median + TYPES_ALLOWANCE_MS) / median,
  },
  {
    name: "100 calls with a JSON Schema",
    samples: 100,
    sides: [
      asCode("inputSchema", CALLS_IN_TURN, {
        tools: { echo: { inputSchema: SMALL_SCHEMA, run: echo } },
      }),
      asCode("no schema", CALLS_IN_TURN),
    ],
    target: ({ median }) => (median + CALLS_IN_TURN.calls * SCHEMA_ALLOWANCE_MS) / median,
  },
  {
    name: "untouched web globals",
    samples: 200,
    sides: [asRaw("web", { globals: "web" }), asRaw("codex", { globals: "codex" })],
    target: () => 1.05,
  },
  besidePeer("trivial body", TRIVIAL_BODY, 100),
  besidePeer("100 calls in turn", CALLS_IN_TURN, 20),
  besidePeer("compute loop", COMPUTE_LOOP, 9),
];

export async function* code(bench) {
  for (const measurement of bench.select(CASES)) {
    await using stack = new AsyncDisposableStack();
    const contenders = measurement.sides.map((make) => make(stack));
    const [subject, baseline] = await bench.compare(measurement, contenders);
    yield row(measurement.name, subject, baseline, measurement.target(baseline));
  }
}
