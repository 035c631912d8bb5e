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
  /** A session's unanswered calls. A further call rejects, or under `runCode` waits its turn. */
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
  /** One tenant's cells that run at once. Its further ones wait their turn. */
  cellsPerTenant: number;
  /** Worker processes that are kept ready, with no cell. */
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
  cellsPerTenant: 512,
  workers: 8,
};

/** `runCode` is for unattended backends, so it has these unless a limit was set. */
export const CODE_DEFAULTS = { timeoutMs: 30_000, memoryMb: 128, toolCalls: 10_000 };

/** `help` is that of its flag. */
const limit = (help: string, most = MOST, least = 1) => ({
  ...v.optional(integerBetween(least, most)),
  help,
});

export const CellLimitsSchema = v.strictObject({
  timeoutMs: limit("wall time of a cell"),
  cpuMs: limit("time that a cell spends computing"),
  memoryMb: limit("memory of a cell", 65_536, 16),
  sourceBytes: limit("size of a program", MOST_BYTES),
  outputBytes: limit("size of a cell's output and notifications", MOST_BYTES),
  outputItems: limit("number of a cell's output items and notifications"),
  toolInputBytes: limit("size of the inputs of a cell's open tool calls", MOST_BYTES),
  toolResultBytes: limit("size of one tool result", MOST_BYTES),
  toolCalls: limit("number of a cell's tool calls", 2 ** 31),
  openToolCalls: limit("number of a session's unanswered tool calls"),
  timers: limit("number of a cell's pending timers"),
  storeBytes: limit("size of a session's store", MOST_BYTES),
  logBytes: limit("size of the console lines that a run of a model's code keeps", MOST_BYTES),
} satisfies Record<keyof CellLimits, unknown>);

export const LimitsSchema = v.strictObject({
  ...CellLimitsSchema.entries,
  cells: limit("number of cells running or not yet collected"),
  sessions: limit("number of open sessions"),
  cellsPerTenant: limit("number of cells that one tenant or connection runs at once"),
  workers: limit("number of idle worker processes that are kept", 1024),
  totalMemoryMb: limit(
    "memory of the host and its workers (default: 3/4 of the machine's or cgroup's)",
    2 ** 30,
    64,
  ),
} satisfies Record<keyof Limits, unknown>);

const CELL_LIMIT_NAMES = v.keyof(CellLimitsSchema).options;

/** Without the limits of a whole runtime, which a cell's may have come with. */
export function cellLimitsIn(limits: CellLimits): Partial<CellLimits> {
  return v.parse(v.object(CellLimitsSchema.entries), limits);
}

/** The lower of each limit. */
export function narrowLimits<Base extends Partial<CellLimits>>(
  base: Base,
  wanted: Partial<CellLimits>,
): Base {
  const limits: Partial<CellLimits> = {};
  for (const name of CELL_LIMIT_NAMES) {
    const value = wanted[name];
    if (value !== undefined) limits[name] = Math.min(base[name] ?? Infinity, value);
  }
  return { ...base, ...limits };
}
