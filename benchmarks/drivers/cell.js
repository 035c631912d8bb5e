// What the drivers share. A driver's `run(source)` resolves to the text that the cell wrote.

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
