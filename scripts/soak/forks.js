// Runs each cell in a new fork. None may hang, draw the numbers of another, or leave anything behind.
import assert from "node:assert/strict";
import { createRuntime } from "sealrun";
import { workersOf } from "../../test/support/processes.js";
import { Gauges, SAMPLES } from "./gauges.js";

const LANES = 8;
const PATIENCE_MS = 60_000;
const MOST_IDLE = 8;

/** Resolves to a line for each fault. */
export async function forks(count) {
  await using runtime = createRuntime({ tools: { echo: (input) => input } });
  const drawn = new Float64Array(count).fill(NaN);
  const gauges = new Gauges();
  const startedAt = performance.now();
  let started = 0;

  async function runLane(until) {
    while (started < until) {
      const number = started++;
      const source = `text(await tools.echo(${number})); text(Math.random())`;
      const controller = new AbortController();
      using _deadline = setTimeout(() => controller.abort(), PATIENCE_MS);
      const { category, error, output } = await runtime.runRaw(source, {
        signal: controller.signal,
      });
      assert.deepEqual([category, output[0]?.text], ["completed", String(number)], error);
      drawn[number] = Number(output[1].text);
    }
  }

  for (let sample = 1; sample <= SAMPLES; sample++) {
    const until = Math.round((count * sample) / SAMPLES);
    await Promise.all(Array.from({ length: LANES }, () => runLane(until)));
    const perSecond = Math.round(until / ((performance.now() - startedAt) / 1000));
    console.log(`${until} forks, ${perSecond} a second: ${await gauges.sample()}`);
  }
  const repeats = count - new Set(drawn).size;
  const left = workersOf().length;
  console.log(`${repeats} repeated numbers, ${left} workers left`);
  return [
    ...gauges.rises(),
    ...(repeats > 0 ? [`${repeats} forks drew a number that another had drawn`] : []),
    ...(left > MOST_IDLE ? [`${left} workers were left`] : []),
  ];
}
