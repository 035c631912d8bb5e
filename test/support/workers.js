// Cells that stay where a test wants them, and ways to find their processes.
import { procNumber, templatesOf, until, workersOf } from "./processes.js";

export const times = (count, make) =>
  Promise.all(Array.from({ length: count }, (_, index) => make(index)));

export const tally = (results) =>
  Object.fromEntries(
    Object.entries(Object.groupBy(results, ({ category, error }) => error ?? category)).map(
      ([ending, group]) => [ending, group.length],
    ),
  );

export const nap = (ms) => `await new Promise((wake) => setTimeout(wake, ${ms}));`;

/** A cell that waits for its tool until it is released, and then runs `rest`. */
export async function startWaiting(runner, options, rest = "") {
  const [called, released] = [Promise.withResolvers(), Promise.withResolvers()];
  const tools = { hold: () => (called.resolve(), released.promise) };
  const result = runner.runRaw(`await tools.hold(); ${rest}`, { ...options, tools });
  const early = await Promise.race([called.promise, result]);
  if (early) throw new Error(`it ended as ${early.category}: ${early.error}`);
  return { result, finish: () => (released.resolve(), result) };
}

/** The templates that start after this call, and their workers. */
export function watchProcesses() {
  const [oldTemplates, oldWorkers] = [templatesOf(), workersOf()];
  return {
    templates: () => templatesOf().filter((pid) => !oldTemplates.includes(pid)),
    workers: () => workersOf().filter((pid) => !oldWorkers.includes(pid)),
  };
}

const MARK_BYTES = 100_000;
const bytesRead = (pid) => procNumber(pid, "io", "rchar");

/** With the tools of `pidTools`, a cell's own pid. Only one cell may ask at a time. */
export const OWN_PID = "(await tools.mark(), await tools.pid())";

/** A cell's worker is the one that has just read a large result. `seen` has each pid that was given. */
export function pidTools(candidates = workersOf) {
  const seen = [];
  let before;
  const hasRead = (pid) => bytesRead(pid) - (before.get(pid) ?? Infinity) >= MARK_BYTES;
  const tools = {
    mark() {
      before = new Map(candidates().map((pid) => [pid, bytesRead(pid)]));
      return "x".repeat(MARK_BYTES);
    },
    async pid() {
      seen.push(await until(() => candidates().find(hasRead)));
      return seen.at(-1);
    },
  };
  return { tools, seen };
}
