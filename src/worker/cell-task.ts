// The worker's side of one cell: authenticate it, give it an isolate, and give it turns on a thread.
import { addon } from "../addon/addon.js";
import { CATEGORIES, type Category } from "../contract/categories.js";
import { RULES } from "../contract/rules.js";
import { type CellSetup, FromWorker, ROOT_DESCRIPTOR } from "../ipc/messages.js";
import { startTimer } from "../plumbing/timer.js";
import { authenticateAll } from "../seal/authenticate.js";
import { CELL_COMPLETED, NEEDS_PARSER } from "./guest/engine.js";
import type { Reading } from "./libraries/code/body.js";
import { MemoryRelief } from "./memory-relief.js";
import { claimParser, returnParser } from "./parser-supply.js";
import type { SandboxSupply } from "./sandbox-supply.js";
import type { Sandbox, SealedProgram } from "./sandbox.js";

/** How often a running turn is looked at. */
const TICK_MS = 10;
/** A long turn's usage is reported after this much CPU time, for when the cell is cut short. */
const USAGE_STEP_MS = 25;
/** Some built-ins cannot be interrupted. A cell that computes this long after its stop is in one. */
const STUCK_CPU_MS = 100;
/** A cell that has waited this long gives back the memory of its garbage. */
const REST_MS = 500;

export class CellTask {
  readonly #id: number;
  readonly #setupJson: string;
  readonly #setup: CellSetup;
  readonly #supply: SandboxSupply;
  readonly #relief: MemoryRelief;
  #sandbox: Sandbox | undefined;
  #parser: Sandbox | undefined;
  #isStopped = false;
  #stuckAtCpuMs = Infinity;
  #reportedCpuMs = 0;
  #wake: (() => void) | undefined;

  constructor(id: number, setupJson: string, supply: SandboxSupply) {
    this.#id = id;
    this.#setupJson = setupJson;
    // oxlint-disable-next-line typescript/no-unsafe-type-assertion -- the runtime wrote it
    this.#setup = JSON.parse(setupJson) as CellSetup;
    this.#supply = supply;
    this.#relief = new MemoryRelief(id, this.#setup.limits.memoryMb);
  }

  /** Resolves when nothing of the cell is left. */
  async run(rawSource: string): Promise<void> {
    addon().openMailbox(this.#id);
    try {
      const { sealed } = this.#setup;
      await (sealed ? this.#runReference(sealed) : this.#runProgram(rawSource));
    } catch {
      // If the cell has already ended, as after `exit()`, the runtime ignores either message.
      const ranOutOfMemory = this.#sandbox?.isDisposed || this.#parser?.isDisposed;
      if (ranOutOfMemory && !this.#isStopped) this.#exceed("memoryMb");
      else if (!this.#isStopped) this.#end("host_failure");
    }
    this.#parser?.dispose();
    this.#sandbox?.dispose();
    addon().closeMailbox(this.#id);
    addon().forgetCell(this.#id);
    this.#send(FromWorker.released);
    this.#supply.replenish();
  }

  /** An answer has come for the cell while it was parked. */
  wake(): void {
    this.#wake?.();
  }

  stop(): void {
    this.#isStopped = true;
    this.#stuckAtCpuMs = addon().cpuMs(this.#id) + STUCK_CPU_MS;
    this.#parser?.dispose();
    // Once there is an isolate the parser may yet be reached, and only `released` settles that.
    if (this.#sandbox) this.#sandbox.dispose();
    else this.#end("cancelled");
    addon().closeMailbox(this.#id);
    this.wake();
  }

  async #runReference({ files, imports, policy }: NonNullable<CellSetup["sealed"]>): Promise<void> {
    const { sourceBytes } = this.#setup.limits;
    using sources = await authenticateAll(files, { root: ROOT_DESCRIPTOR, policy, sourceBytes });
    const sealed: SealedProgram[0] = [];
    for (const [index, source] of sources.results.entries()) {
      if ("check" in source) return this.#end(source.category);
      sealed.push(source.sealedId, imports ? (files[index]?.path ?? "") : "");
    }
    if (!this.#isStopped) await this.#runProgram([sealed, Object.entries(imports ?? {}).flat()]);
  }

  async #runProgram(program: string | SealedProgram): Promise<void> {
    addon().queue(FromWorker.claimed, this.#id, 0, "");
    const sandbox = (this.#sandbox = this.#supply.claim(this.#setup));
    const { allowEval } = this.#setup;
    let next = await this.#watch(sandbox.start(this.#id, this.#setupJson, allowEval, program));
    if (next === NEEDS_PARSER && !this.#isStopped) {
      const parsedJson = await this.#parseCode();
      if (!this.#isStopped) next = await this.#watch(sandbox.resume(this.#id, parsedJson));
    }
    while (next >= 0 && !this.#isStopped) {
      this.#supply.replenish();
      await this.#park(sandbox, next);
      if (!this.#isStopped) next = await this.#watch(sandbox.resume(this.#id));
    }
    if (next !== CELL_COMPLETED || this.#isStopped) return;
    this.#supply.recycle(sandbox, this.#setup);
    this.#sandbox = undefined;
  }

  async #parseCode(): Promise<string> {
    const { code: { text, dialect } = { text: "" }, limits, rules } = this.#setup;
    const parser = (this.#parser = claimParser(limits.memoryMb));
    const reading: Reading = {
      returnsLast: (dialect?.forms ?? "any") === "any",
      keepsMeaning: RULES[rules].keepsMeaning,
    };
    const parsedJson = await this.#watch(parser.parse(this.#id, text, JSON.stringify(reading)));
    this.#parser = undefined;
    returnParser(parser, text.length);
    return parsedJson;
  }

  /** Waits, without a thread, for an answer or for the cell's next timer. */
  async #park(sandbox: Sandbox, sleepMs: number): Promise<void> {
    if (!addon().park(this.#id)) return;
    this.#send(FromWorker.parked, 1);
    const { promise: woken, resolve } = Promise.withResolvers<void>();
    this.#wake = resolve;
    let shrinking: Promise<void> | undefined;
    const cancelWake = startTimer(Math.ceil(sleepMs), resolve);
    // If this fails the isolate is gone, which the next turn reports.
    const rest = setTimeout(() => (shrinking = sandbox.shrink().catch(() => {})), REST_MS);
    await woken;
    cancelWake();
    clearTimeout(rest);
    await shrinking;
    this.#send(FromWorker.parked, 0);
  }

  async #watch<Result>(turn: Promise<Result>): Promise<Result> {
    const ticker = setInterval(() => {
      this.#relief.check();
      this.#checkCpu();
      addon().flush();
    }, TICK_MS);
    try {
      return await turn;
    } finally {
      clearInterval(ticker);
      if (!this.#isStopped) this.#checkCpu();
    }
  }

  #checkCpu(): void {
    const usedMs = addon().cpuMs(this.#id);
    if (usedMs > this.#stuckAtCpuMs) {
      this.#stuckAtCpuMs = Infinity;
      addon().lowerPriority(this.#id);
      this.#send(FromWorker.stuck);
    }
    if (this.#isStopped) return;
    if (usedMs > (this.#setup.limits.cpuMs ?? Infinity)) return this.#exceed("cpuMs");
    if (usedMs < this.#reportedCpuMs + USAGE_STEP_MS) return;
    this.#reportedCpuMs = usedMs;
    addon().queueUsage(this.#id);
  }

  #end(category: Category): void {
    this.#send(FromWorker.ended, CATEGORIES.indexOf(category));
  }

  #exceed(limit: "cpuMs" | "memoryMb"): void {
    addon().queueUsage(this.#id);
    this.#send(FromWorker.exceeded, 0, limit);
  }

  #send(kind: number, number = 0, text = ""): void {
    addon().queue(kind, this.#id, number, text);
    addon().flush();
  }
}
