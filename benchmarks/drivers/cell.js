// What the drivers share. A driver's `run(source)` resolves to the text that the cell wrote.
import { check } from "../measure.js";
import { distinct } from "../workloads.js";

/** The one tool that a cell has. It answers with its input. */
export const ECHO = "echo";

/** Counted, since a host could answer the echo itself, and look fast. */
export const echoes = { count: 0 };

/** Long enough that no cell yields unasked. */
export const PATIENCE_MS = 120_000;

export function textOf({ category, state, error, output }) {
  if (category !== "completed") throw new Error(`a cell failed: ${error ?? category ?? state}`);
  return output.map((item) => item.text).join("");
}

/** One sample of a workload. A session is anything whose `run(source)` gives the text written. */
export async function timePerCell(sessions, { source, expected, cells = 1, calls = 0 }) {
  echoes.count = 0;
  const start = performance.now();
  await Promise.all(
    sessions.map(async (session) => {
      for (let cell = 0; cell < cells; cell++) check(await session.run(distinct(source)), expected);
    }),
  );
  const ms = performance.now() - start;
  check(`${echoes.count} tool calls`, `${sessions.length * cells * calls} tool calls`);
  return ms / (sessions.length * cells);
}
