// The runtime's end of a template (src/worker/main.ts and native/template.h), which forks its workers.
import type { ChildProcess, StdioOptions } from "node:child_process";
import { Socket } from "node:net";
import { join } from "node:path";
import { addon, PACKAGE_ROOT } from "../../addon/addon.js";
import { DEFAULT_MEMORY_MB } from "../../contract/default-memory.js";
import { encodeProfile } from "../../ipc/profile.js";
import type { Region } from "../../journal/cell-journal.js";
import { FrameSplitter } from "../../plumbing/frames.js";
import { spawn } from "../../plumbing/spawn.js";
import { type Exit, exitOf } from "./worker-death.js";

const NODE_FLAGS = [
  "--no-node-snapshot", // isolated-vm needs it.
  "--openssl-config=/dev/null", // That file can name code to load.
  "--disable-sigusr1", // The signal would open an inspector.
  // V8 must never wait for a thread that a fork has left behind.
  "--v8-pool-size=1",
  "--single-threaded",
  "--no-memory-reducer",
  "--no-maglev-osr", // With no second thread, hot loops are 15% faster without it.
];
const RECORD_BYTES = 8;
const LOG_LENGTH = 16_384;
/** A template that has not ended its workers and itself by then is killed. */
const CLOSE_MS = 2000;

/** The variable lets the tests take the other path on Linux. */
const canFork = () => process.platform === "linux" && !process.env.SEALRUN_NO_FORK;

/** A cell's `Date` and `Intl` follow these. No other variable reaches a worker. */
export function workerEnvironment(): NodeJS.ProcessEnv {
  const kept = Object.entries(process.env).filter(([name]) => /^(TZ|LANG|LC_\w+)$/.test(name));
  return Object.fromEntries(kept);
}

/** It does not keep the application alive. */
function startNode(
  role: string,
  profile: number,
  region: Region | undefined,
  more: StdioOptions,
  onExit: (exit: Exit) => void,
): ChildProcess {
  const main = join(PACKAGE_ROOT, "dist/worker/start.cjs");
  const child = spawn(process.execPath, [...NODE_FLAGS, main, role, String(profile)], {
    stdio: ["ignore", "ignore", "pipe", ...(Array.isArray(more) ? more : [])],
    env: region ? { TZ: region.timeZone, LC_ALL: region.locale } : workerEnvironment(),
    cwd: "/",
    // Ctrl-C goes to the terminal's whole group, and is the application's to handle.
    detached: true,
  });
  let log = "";
  let error: Error | undefined;
  child.stderr?.on("data", (chunk) => (log = (log + chunk).slice(-LOG_LENGTH)));
  child.on("error", (cause) => (error = cause)).unref();
  for (const pipe of child.stdio ?? []) {
    if (pipe instanceof Socket) pipe.on("error", () => {}).unref();
  }
  // A worker that runs without seccomp has the template's stderr, and outlives it by a moment.
  return child.on("close", (status, signal) => onExit({ status, signal, error, log }));
}

/** Sends a worker a signal, or with 0 gives it the lowest priority. It does nothing to one that has ended. */
export type Signal = (signal: number) => void;

export class Template {
  /** Whether one of its workers has ever been ready. */
  hasWorked = false;
  readonly startedAt = performance.now();
  readonly #region: Region | undefined;
  readonly #workers = new Map<number, (exit: Exit) => void>();
  readonly #ended = Promise.withResolvers<void>();
  #process: { child: ChildProcess; requests: number; commands: unknown } | undefined;
  #fault: string | undefined;
  #lastId = 0;
  #isOver = false;
  #isRetired = false;

  /** It makes a blank isolate for `firstProfile` as it starts. */
  constructor(region: Region | undefined, firstProfile: number) {
    this.#region = region;
    if (!canFork()) return;
    const [requests, theirs] = addon().socketPair();
    using undo = new DisposableStack();
    using _theirs = { [Symbol.dispose]: () => addon().closeSocket(theirs) };
    undo.defer(() => addon().closeSocket(requests));
    const child = startNode("template", firstProfile, region, [theirs, "pipe"], (exit) =>
      this.#end(exit),
    );
    undo.move();
    const reports = new FrameSplitter(
      RECORD_BYTES,
      () => 0,
      (report) => this.#report(report.readUInt32LE(0), exitOf(report.readInt32LE(4))),
    );
    const commands = child.stdio?.[4]?.on("data", (chunk: Buffer) => reports.push(chunk));
    this.#process = { child, requests, commands };
  }

  get isInService(): boolean {
    return !this.#isOver && !this.#isRetired;
  }

  /** The worker gets copies of its socket and root. `onExit` is called once it has been reaped. */
  start(profile: number, descriptors: number[], onExit: (exit: Exit) => void): Signal {
    const id = (this.#lastId = (this.#lastId + 1) >>> 0);
    if (this.#process) addon().requestFork(this.#process.requests, id, profile, descriptors);
    const child = this.#process
      ? undefined
      : startNode("worker", profile, this.#region, descriptors, (exit) => this.#report(id, exit));
    this.#workers.set(id, onExit);
    const commands = this.#process?.commands;
    return (signal) => {
      if (signal !== 0) child?.kill(signal);
      if (commands instanceof Socket && this.#workers.has(id)) {
        commands.write(new Uint8Array(Uint32Array.of(id, signal).buffer));
      }
    };
  }

  /** It takes no more requests, and ends after its last worker. */
  retire(): Promise<void> {
    this.#isRetired = true;
    if (this.#workers.size > 0 || this.#isOver) return this.#ended.promise;
    const commands = this.#process?.commands;
    if (commands instanceof Socket) commands.end();
    else if (!this.#process) this.#ended.resolve();
    return this.#ended.promise;
  }

  /** For once its workers have been told to end. */
  async close(): Promise<void> {
    using _deadline = setTimeout(() => this.kill(), CLOSE_MS);
    this.#process?.child.ref();
    await this.retire();
  }

  /** The kernel then kills its workers. */
  kill(reason?: string): void {
    this.#fault ??= reason;
    this.#process?.child.kill("SIGKILL");
  }

  #report(id: number, exit: Exit): void {
    const onExit = this.#workers.get(id);
    this.#workers.delete(id);
    onExit?.(exit);
    if (this.#isRetired) void this.retire();
  }

  #end(exit: Exit): void {
    this.#isOver = true;
    if (this.#process) addon().closeSocket(this.#process.requests);
    const error = this.#fault === undefined ? exit.error : new Error(this.#fault);
    for (const id of this.#workers.keys()) this.#report(id, { ...exit, error, isTemplate: true });
    this.#ended.resolve();
  }
}

let early: Template | undefined;

/** Starts a command's first template now, so that it boots while this process loads its own code. */
export function spawnEarly(): void {
  const raw = { memoryMb: DEFAULT_MEMORY_MB, globals: "codex", allowEval: true } as const;
  try {
    early = new Template(
      undefined,
      encodeProfile({ ...raw, hasParser: false, isReference: false }),
    );
  } catch {
    // The first cell tries again, and reports the failure.
  }
}

export function startTemplate(region: Region | undefined, firstProfile: number): Template {
  const template = !region && early?.isInService ? early : new Template(region, firstProfile);
  if (early !== template) early?.kill();
  early = undefined;
  return template;
}
