import type { CellLimits } from "../contract/limits.js";
import type { Ending } from "./backend.js";

export const OVER_BUDGET =
  "the runtime has no memory left for this: it is at limits.totalMemoryMb, or holds half of the application's heap";

const DESCRIPTIONS: Record<keyof CellLimits, [what: string, unit: string]> = {
  timeoutMs: ["time", "ms"],
  cpuMs: ["CPU time", "ms"],
  memoryMb: ["memory", "MB"],
  sourceBytes: ["source", "bytes"],
  outputBytes: ["output", "bytes"],
  outputItems: ["output", "items"],
  toolInputBytes: ["tool input", "bytes"],
  toolResultBytes: ["tool result", "bytes"],
  toolCalls: ["tool call", "calls"],
  openToolCalls: ["open tool call", "calls"],
  timers: ["timer", "pending timers"],
  logBytes: ["log", "bytes"],
  storeBytes: ["store", "bytes"],
};

export function isLimitName(name: string): name is keyof CellLimits {
  return Object.hasOwn(DESCRIPTIONS, name);
}

export type LimitName = keyof CellLimits | "totalMemoryMb";

export function limitEnding(name: LimitName, limits: CellLimits): Ending {
  if (name === "totalMemoryMb") return { category: "limit_exceeded", error: OVER_BUDGET };
  const [what, unit] = DESCRIPTIONS[name];
  return {
    category: unit === "ms" ? "timed_out" : "limit_exceeded",
    error: `the cell exceeded its ${what} limit of ${limits[name]} ${unit}`,
  };
}
