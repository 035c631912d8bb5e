// The isolate in which a model's TypeScript is read. A parser that starts cold in each cell takes
// 25 ms, so a worker keeps one warm. No model's code ever runs in it. While it parses it is the cell's
// own: it has the cell's limits, and a stop or a failure disposes of it.
import { Sandbox } from "./sandbox.js";

const KEEP_MS = 60_000;
/** A longer text grows the heap, which would then stay large while the isolate waits. */
const MAX_KEPT_LENGTH = 100_000;

let kept: { parser: Sandbox; timer: NodeJS.Timeout } | undefined;

function takeKept(): Sandbox | undefined {
  const parser = kept?.parser;
  clearTimeout(kept?.timer);
  kept = undefined;
  return parser;
}

export function claimParser(memoryMb: number): Sandbox {
  const parser = takeKept();
  if (parser?.memoryMb === memoryMb) return parser;
  parser?.dispose();
  return new Sandbox(memoryMb);
}

export function returnParser(parser: Sandbox, textLength: number): void {
  if (kept || parser.isDisposed || textLength > MAX_KEPT_LENGTH) return parser.dispose();
  kept = { parser, timer: setTimeout(() => takeKept()?.dispose(), KEEP_MS) };
}
