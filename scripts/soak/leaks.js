// Runs mixed cells with random cancellation, and checks that memory, descriptors and threads stay flat.
import assert from "node:assert/strict";
import { randomInt } from "node:crypto";
import { createRuntime } from "sealrun";
import { Scratch } from "../../test/support/scratch.js";
import { Gauges, SAMPLES } from "./gauges.js";

const LANES = 4;
const CELLS_PER_SESSION = 50;

const PROGRAMS = [
  ["completed", "text('plain')"],
  ["completed", "text(await Promise.all([1, 2, 3].map((n) => tools.echo({ n }))))"],
  ["completed", "await new Promise((resolve) => setTimeout(resolve, 1)); notify('é')"],
  ["completed", "store('count', (load('count') ?? 0) + 1)"],
  ["completed", "setTimeout(() => {}, 1e6); exit()"],
  ["runtime_error", "void tools.never(); throw 1"],
  ["runtime_error", "await tools.fail()"],
  ["syntax_error", "let let"],
  ["limit_exceeded", "for (;;) setTimeout(() => {}, 1e6)"],
  ["cancelled", "await tools.never()"],
  ["cancelled", "for (;;);"],
];

const tools = {
  echo: (input) => input,
  fail: () => Promise.reject(new Error("no")),
  never: () => new Promise(() => {}),
};

function casesIn(scratch) {
  const reference = PROGRAMS.map(([category, source], index) => {
    return [category, scratch.program(`${index}.js`, source)];
  });
  reference.push(
    ["invalid_request", "{}"],
    ["digest_mismatch", { ...reference[0][1], sha256: "0".repeat(64) }],
  );
  return { raw: PROGRAMS, reference };
}

async function runSession(runtime, mode, cases, tally) {
  await using session = mode === "raw" ? runtime.openRawSession() : runtime.openSession();
  for (let count = 0; count < CELLS_PER_SESSION; count++) {
    const [expected, program] = cases[randomInt(cases.length)];
    const isCancelled = expected === "cancelled" || randomInt(5) === 0;
    const signal = isCancelled ? AbortSignal.timeout(randomInt(8)) : undefined;
    const { category, error } = await session.run(program, { signal });
    if (!(isCancelled && category === "cancelled")) {
      assert.equal(category, expected, `${JSON.stringify(program)}: ${error}`);
    }
    tally[category] = (tally[category] ?? 0) + 1;
  }
}

/** Resolves to a line for each fault. */
export async function leaks(cellCount) {
  const sessionsPerLane = Math.ceil(cellCount / SAMPLES / LANES / CELLS_PER_SESSION);

  const scratch = new Scratch();
  try {
    const cases = casesIn(scratch);
    const limits = { timers: 100 };
    await using runtime = createRuntime({ root: scratch.root, tools, limits });
    const tally = {};
    const gauges = new Gauges();
    for (let sample = 1; sample <= SAMPLES; sample++) {
      const lanes = Array.from({ length: LANES }, async (_, lane) => {
        const mode = lane % 2 === 0 ? "raw" : "reference";
        for (let count = 0; count < sessionsPerLane; count++) {
          await runSession(runtime, mode, cases[mode], tally);
        }
      });
      await Promise.all(lanes);
      const cells = sample * sessionsPerLane * LANES * CELLS_PER_SESSION;
      console.log(`${cells} cells: ${await gauges.sample()}`);
    }
    console.log(tally);
    return gauges.rises();
  } finally {
    scratch.remove();
  }
}
