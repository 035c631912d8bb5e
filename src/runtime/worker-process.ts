// One worker process as the runtime sees it: its pipes, its health and its death. The worker is not
// trusted to be alive, responsive or well-behaved.
import type { ChildProcess } from "node:child_process";
import { Socket } from "node:net";
import { addon, type MemoryWatch } from "../addon/addon.js";
import { messageOf } from "../contract/errors.js";
import { BUILD_ID } from "../generated/build.js";
import { encodeMessage, messageSplitter } from "../ipc/framing.js";
import { FromWorker, type Greeting, type Message, ToWorker } from "../ipc/messages.js";
import type { Region } from "../journal/cell-journal.js";
import { batchWrites } from "../plumbing/back-pressure.js";
import type { Root } from "../seal/root.js";
import { spawnWorker } from "./spawn-worker.js";
import { describeExit } from "./worker-death.js";

/** Silence is counted in pings, not in time, so a stalled event loop here blames no worker. */
const PING_INTERVAL_MS = 500;
const SILENT_PINGS_WHEN_READY = 6;
const SILENT_PINGS_AT_START = 40;
/** A silent worker that has computed this much meanwhile is slow, not dead. */
const SIGN_OF_LIFE_CPU_MS = 10;
const LOG_LENGTH = 16_384;
/** A killed process closes its pipe at once, unless one of its threads is stuck in the kernel. */
const DRAIN_AFTER_KILL_MS = 20;

export interface WorkerOptions {
  root: Root | undefined;
  /** Without it, a worker has those of this process. */
  region: Region | undefined;
  maxMessageBytes: number;
  /** Returns why a worker that is confined only so far may run nothing. */
  judge: (confinement: Greeting["confinement"]) => string | undefined;
}

export interface Death {
  reason: string;
  wasReady: boolean;
  isOutOfMemory: boolean;
}

export interface WorkerListener {
  ready(greeting: Greeting): void;
  message(message: Message): void;
  /** Called once, after every message that the worker sent. */
  died(death: Death): void;
}

export class WorkerProcess {
  readonly #exited: Promise<unknown>;
  readonly #child: ChildProcess;
  /** A process that did not start has no pipes. */
  readonly #input: Socket | undefined;
  readonly #answers: Socket | undefined;
  readonly #output: Socket | undefined;
  readonly #options: WorkerOptions;
  readonly #listener: WorkerListener;
  readonly #pinger: NodeJS.Timeout;
  #memory: MemoryWatch | undefined;
  #isReady = false;
  #isDead = false;
  #isNeeded = false;
  #silentPings = 0;
  #killReason: string | undefined;
  #cpuMsAtSilence = 0;
  #log = "";
  #probe: PromiseWithResolvers<boolean> | undefined;

  constructor(options: WorkerOptions, listener: WorkerListener) {
    const { root, maxMessageBytes } = options;
    addon(); // If it does not load, no process is started.
    const child = spawnWorker(root, options.region).on("error", (error) =>
      this.kill(error.message),
    );
    this.#child = child;
    this.#options = options;
    this.#listener = listener;
    this.#pinger = setInterval(() => this.#ping(), PING_INTERVAL_MS).unref();
    this.#exited = new Promise((resolve) => child.once("exit", resolve).once("close", resolve));
    child.on("close", (status, signal) =>
      this.#die(describeExit({ status, signal, wasReady: this.#isReady, log: this.#log })),
    );
    const [input, , errors, output, , answers]: unknown[] =
      child.pid === undefined ? [] : child.stdio;
    if (!(input instanceof Socket && errors instanceof Socket && output instanceof Socket)) return;
    if (answers instanceof Socket) this.#answers = answers.on("error", () => {}).unref();
    this.#input = input.on("error", () => {}).unref(); // The output's end reports a death.
    this.#output = output.on("error", () => {});
    this.setNeeded(false);

    errors
      .on("error", () => {})
      .unref()
      .on("data", (chunk: Buffer) => {
        this.#log = (this.#log + chunk.toString()).slice(-LOG_LENGTH);
      });
    const splitter = messageSplitter(maxMessageBytes, (message) => this.#receive(message));
    output.on("data", (chunk: Buffer) => {
      this.#silentPings = 0;
      try {
        splitter.push(chunk);
        if (this.#isReady) this.#endProbe(true);
      } catch (error) {
        output.destroy();
        this.kill(messageOf(error));
      }
    });
  }

  get memory(): MemoryWatch {
    if (!this.#memory) throw new Error("the worker is not ready");
    return this.#memory;
  }

  /** Zero unless it is ready and alive. */
  get privateBytes(): number {
    return this.#memory?.privateBytes() ?? 0;
  }

  get isDying(): boolean {
    return this.#killReason !== undefined || this.#isDead;
  }

  /** Only a worker that is needed keeps the application alive, and has to answer pings. */
  setNeeded(isNeeded: boolean): void {
    if (this.isDying && !isNeeded) return;
    this.#isNeeded = isNeeded;
    for (const handle of [this.#child, this.#output]) handle?.[isNeeded ? "ref" : "unref"]();
  }

  /** Resolves to true when it next speaks, or to false when it dies, as it does of silence. */
  probe(): Promise<boolean> {
    if (this.isDying) return Promise.resolve(false);
    if (this.#isReady && !this.#probe) this.send(ToWorker.ping, 0);
    return (this.#probe ??= Promise.withResolvers()).promise;
  }

  send(kind: number, cell: number, number = 0, text = ""): void {
    const isCommand = kind === ToWorker.start || kind === ToWorker.stop || kind === ToWorker.ping;
    const pipe = isCommand ? this.#input : this.#answers;
    if (!pipe) return;
    batchWrites(pipe);
    pipe.write(encodeMessage(kind, cell, number, text));
  }

  kill(reason: string): void {
    if (this.isDying) return;
    this.#killReason = reason;
    this.#child.kill("SIGKILL");
    afterPendingInput(DRAIN_AFTER_KILL_MS, () => this.#die(reason));
  }

  /** Resolves when the process has been reaped. */
  close(): Promise<unknown> {
    this.kill("the runtime was closed");
    this.setNeeded(true);
    return this.#exited;
  }

  #receive(message: Message): void {
    if (this.#isDead) return;
    if (this.#isReady) return this.#listener.message(message);
    // oxlint-disable-next-line typescript/no-unsafe-type-assertion -- no cell has run in it yet
    const greeting = (
      message.kind === FromWorker.ready ? JSON.parse(message.text) : {}
    ) as Greeting;
    if (greeting.buildId !== BUILD_ID) {
      return this.kill("it is from a different build of sealrun; restart after an upgrade");
    }
    const fault = this.#options.judge(greeting.confinement);
    if (fault) return this.kill(fault);
    const { pid } = this.#child;
    if (pid === undefined || this.isDying) return;
    // If this throws, the worker is killed for that reason.
    this.#memory = new (addon().MemoryWatch)(pid, greeting.procEntry);
    this.#isReady = true;
    this.#listener.ready(greeting);
  }

  #endProbe(isAlive: boolean): void {
    this.#probe?.resolve(isAlive);
    this.#probe = undefined;
  }

  #ping(): void {
    if (!this.#isNeeded && !this.#probe) return;
    const mostPings = this.#isReady ? SILENT_PINGS_WHEN_READY : SILENT_PINGS_AT_START;
    // One ping of each silence is enough: it waits in the pipe.
    if (this.#silentPings++ === 0 && this.#isReady) this.send(ToWorker.ping, 0);
    const cpuMs = this.#child.pid === undefined ? 0 : addon().processCpuMs(this.#child.pid);
    if (this.#silentPings === 1 || cpuMs > this.#cpuMsAtSilence + SIGN_OF_LIFE_CPU_MS) {
      this.#cpuMsAtSilence = cpuMs;
      this.#silentPings = 1;
    } else if (this.#silentPings > mostPings) {
      this.kill("it stopped answering and computing. Check that nothing suspends or freezes it");
    }
  }

  #die(exit: string): void {
    if (this.#isDead) return;
    this.#isDead = true;
    clearInterval(this.#pinger);
    this.#endProbe(false);
    for (const pipe of this.#child.stdio ?? []) pipe?.destroy();
    this.#listener.died({
      reason: this.#killReason ?? exit,
      wasReady: this.#isReady,
      isOutOfMemory: this.#memory?.stop() ?? false,
    });
  }
}

/** A deadline that first lets the event loop read what is waiting. Returns its canceller. */
export function afterPendingInput(delayMs: number, callback: () => void): () => void {
  let immediate: NodeJS.Immediate | undefined;
  const timer = setTimeout(() => (immediate = setImmediate(callback)), delayMs).unref();
  return () => {
    clearTimeout(timer);
    clearImmediate(immediate);
  };
}
