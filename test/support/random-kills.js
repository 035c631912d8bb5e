// Kills a busy runtime, or its template, at moments drawn from a seed. It takes every template and
// worker that it sees for its own, so it needs a PID namespace of its own.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { createRuntime } from "sealrun";
import { isAlive, start, templatesOf, until, workersOf } from "./processes.js";
import { nap, times } from "./workers.js";

const KILLS = 12;
const SOURCES = ["1", nap(5), "for (;;);", "new Array(2 ** 32 - 1).indexOf(1)"];
const [role, seed] = process.argv.slice(2);

let state = Number(seed);
const below = (most) => (state = (state * 48_271) % (2 ** 31 - 1)) % most;

function isLeftOver(pid) {
  try {
    return readFileSync(`/proc/${pid}/cmdline`, "utf8").includes("worker/main.cjs");
  } catch {
    return false;
  }
}
const untilNoneIsLeft = () => until(() => !readdirSync("/proc").filter(Number).some(isLeftOver));

const keepBusy = (runtime, signal) =>
  times(8, async (lane) => {
    const options = { tenant: lane < 4 ? `${lane}` : undefined, limits: { timeoutMs: 50 } };
    // oxlint-disable-next-line no-unmodified-loop-condition -- it aborts meanwhile
    while (!signal?.aborted) {
      const { category, error } = await runtime.runRaw(SOURCES[lane % SOURCES.length], options);
      assert.match(category, /^(completed|timed_out|host_failure)$/, error);
      if (category === "host_failure") await sleep(5);
    }
  });

/** From the template's first moment until it has long been forking. */
async function randomMoment(pid) {
  const [template] = await until(() => templatesOf(pid).length > 0 && templatesOf(pid));
  if (below(3) > 0) await until(() => workersOf(pid).length > 0);
  await sleep(below(100));
  return template;
}

if (role === "busy") await keepBusy(createRuntime());

if (role === "runtime") {
  for (let count = 0; count < KILLS; count++) {
    const { child, done } = start(process.execPath, [import.meta.filename, "busy"]);
    await randomMoment(child.pid);
    child.kill("SIGKILL");
    assert.equal((await done).stderr, "");
    await untilNoneIsLeft();
  }
} else {
  await using runtime = createRuntime();
  const stop = new AbortController();
  const lanes = keepBusy(runtime, stop.signal);
  for (let count = 0; count < KILLS; count++) {
    const doomed = [await randomMoment(process.pid), ...workersOf()];
    process.kill(doomed[0], "SIGKILL");
    await until(() => !doomed.some(isAlive));
  }
  await until(async () => (await runtime.runRaw("1")).category === "completed");
  stop.abort();
  await lanes;
}
await untilNoneIsLeft();
console.log(`${KILLS} kills`);
