// Runs with no tenant on one runtime, with one cell in twenty hostile. No innocent cell may be lost.
import { randomInt } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { createRuntime } from "sealrun";
import { HOSTILE, INNOCENT, tools } from "./chaos-cells.js";

const LANES = 16;
const HOSTILE_ONE_IN = 20;
const PROGRESS_EVERY = 5000;
/** A cell that never ends is cancelled, so that it counts as a loss and the run goes on. */
const PATIENCE_MS = 60_000;
const LIMITS = { memoryMb: 64, cpuMs: 1000 };

const pick = (choices) => choices[randomInt(choices.length)];
const count = (tally, key) => tally.set(key, (tally.get(key) ?? 0) + 1);
const sum = (tally) => tally.values().reduce((total, each) => total + each, 0);

/** A hundred hostile cells, with each kind spread evenly among them. */
const ROTA = HOSTILE.flatMap((hostile) =>
  Array.from({ length: hostile.share }, (_, n) => ({
    hostile,
    at: (n + Math.random()) / hostile.share,
  })),
)
  .toSorted((a, b) => a.at - b.at)
  .map(({ hostile }) => hostile);

async function runInnocent(runtime, number, options) {
  const [source, text] = pick(INNOCENT)(number);
  const { category, output, error } = await runtime.runRaw(source, options);
  if (category !== "completed") return `${category}: ${error}`;
  return isDeepStrictEqual(output, [{ type: "text", text }]) ? undefined : "wrong output";
}

async function runHostile(runtime, { sources, limits, ending }, options) {
  const source = pick(sources);
  const { category, error } = await runtime.runRaw(source, { ...options, limits });
  return category === ending ? undefined : `${source} ended as ${category}: ${error}`;
}

/** Resolves to a line for each fault. */
export async function chaos(cellCount) {
  await using runtime = createRuntime({ tools, limits: LIMITS });
  const [ran, losses, wrongEndings] = [new Map(), new Map(), new Map()];
  const startedAt = performance.now();
  const seconds = () => Math.round((performance.now() - startedAt) / 1000);
  let started = 0;

  async function runLane() {
    while (started < cellCount) {
      const number = ++started;
      const options = { signal: AbortSignal.timeout(PATIENCE_MS) };
      const hostile =
        number % HOSTILE_ONE_IN === 0 ? ROTA[(number / HOSTILE_ONE_IN) % ROTA.length] : undefined;
      const fault = await (hostile
        ? runHostile(runtime, hostile, options)
        : runInnocent(runtime, number, options));
      count(ran, hostile?.kind ?? "innocent");
      if (fault) count(hostile ? wrongEndings : losses, fault);
      if (number % PROGRESS_EVERY !== 0) continue;
      console.log(`${number} cells in ${seconds()} s, ${sum(losses)} innocent cells lost`);
    }
  }

  await Promise.all(Array.from({ length: LANES }, runLane));
  console.log(Object.fromEntries(ran));
  console.log(`innocent cells lost: ${sum(losses)} of ${ran.get("innocent")}, in ${seconds()} s`);
  return [
    ...losses.entries().map(([fault, times]) => `${times} innocent cells: ${fault}`),
    ...wrongEndings.entries().map(([fault, times]) => `${times} hostile cells: ${fault}`),
  ];
}
