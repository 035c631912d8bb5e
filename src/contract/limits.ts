import * as v from "valibot";
import { integerBetween } from "../plumbing/schema.js";
import { DEFAULT_MEMORY_MB } from "./default-memory.js";

const MIB = 2 ** 20;
const MOST_BYTES = 256 * MIB; // Half of V8's longest string.
const MOST = Number.MAX_SAFE_INTEGER;

export interface CellLimits {
  /** Wall time from a cell's start to its end. None by default. */
  timeoutMs?: number | undefined;
  /** Time that a cell spends computing. None by default. */
  cpuMs?: number | undefined;
  memoryMb: number;
  sourceBytes: number;
  /** All of a cell's output and notifications. */
  outputBytes: number;
  outputItems: number;
  /** The inputs of a cell's open calls, together. */
  toolInputBytes: number;
  /** One result. */
  toolResultBytes: number;
  /** All of a cell's calls. */
  toolCalls: number;
  /** A session's unanswered calls. A further call rejects, and the cell goes on. */
  openToolCalls: number;
  /** A cell's pending timers. */
  timers: number;
  /** A session's keys and values. */
  storeBytes: number;
  /** The console lines of one `runCode`. Later ones are left out, with a mark. */
  logBytes: number;
}

export interface Limits extends CellLimits {
  /** Cells that are running, or whose result is not yet collected. */
  cells: number;
  sessions: number;
  /** Worker processes of each mode. */
  workers: number;
  /** The whole runtime with its workers. By default, three quarters of the machine's or cgroup's. */
  totalMemoryMb?: number | undefined;
}

export const DEFAULT_LIMITS: Readonly<Limits> = {
  memoryMb: DEFAULT_MEMORY_MB,
  sourceBytes: 32 * MIB,
  outputBytes: 48 * MIB,
  outputItems: 500_000,
  toolInputBytes: 64 * MIB,
  toolResultBytes: 64 * MIB,
  toolCalls: 250_000,
  openToolCalls: 4096,
  timers: 100_000,
  storeBytes: 64 * MIB,
  logBytes: 64 * 1024,
  cells: 2048,
  sessions: 1024,
  workers: 8,
};

/** `runCode` is for unattended backends, so it has these unless a limit was set. */
export const CODE_DEFAULTS = { timeoutMs: 30_000, memoryMb: 128 };

const limit = (most = MOST, least = 1) => v.optional(integerBetween(least, most));

export const CellLimitsSchema = v.strictObject({
  timeoutMs: limit(),
  cpuMs: limit(),
  memoryMb: limit(65_536, 16),
  sourceBytes: limit(MOST_BYTES),
  outputBytes: limit(MOST_BYTES),
  outputItems: limit(),
  toolInputBytes: limit(MOST_BYTES),
  toolResultBytes: limit(MOST_BYTES),
  toolCalls: limit(2 ** 31),
  openToolCalls: limit(),
  timers: limit(),
  storeBytes: limit(MOST_BYTES),
  logBytes: limit(MOST_BYTES),
} satisfies Record<keyof CellLimits, unknown>);

export const LimitsSchema = v.strictObject({
  ...CellLimitsSchema.entries,
  cells: limit(),
  sessions: limit(),
  workers: limit(1024),
  totalMemoryMb: limit(2 ** 30, 64),
} satisfies Record<keyof Limits, unknown>);

/** Without the limits of a whole runtime, which a cell's may have come with. */
export function cellLimitsIn(limits: CellLimits): Partial<CellLimits> {
  return v.parse(v.object(CellLimitsSchema.entries), limits);
}

/** The lower of each limit. */
export function narrowLimits<Base extends Partial<CellLimits>>(
  base: Base,
  wanted: Partial<CellLimits>,
): Base {
  return combineLimits(base, wanted, (first, second) => Math.min(first, second));
}

export function combineLimits<Base extends Partial<Limits>>(
  base: Base,
  wanted: Partial<Limits>,
  choose: (base: number, wanted: number, name: keyof Limits) => number,
): Base {
  const limits: Partial<Limits> = {};
  for (const name of v.keyof(LimitsSchema).options) {
    const value = wanted[name];
    if (value !== undefined) limits[name] = choose(base[name] ?? Infinity, value, name);
  }
  return { ...base, ...limits };
}
