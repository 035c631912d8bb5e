// The worker's side of one cell: authenticate it, give it an isolate, and feed it turns.
import { addon } from "../addon/addon.js";
import type { CellLimits } from "../config/limits.js";
import { CATEGORIES, type Category } from "../contract/categories.js";
import {
  type CellSetup,
  FromWorker,
  type Message,
  ROOT_DESCRIPTOR,
  ToWorker,
} from "../ipc/messages.js";
import { startTimer } from "../plumbing/timer.js";
import { authenticate } from "../seal/authenticate.js";
import { CpuMeter } from "./cpu-meter.js";
import { type Answers, CELL_ENDED } from "./guest/engine.js";
import { MemoryRelief } from "./memory-relief.js";
import type { SandboxSupply } from "./sandbox-supply.js";
import type { Sandbox } from "./sandbox.js";

/** How often a running turn is looked at. A turn that lasts this long is reported as busy. */
const TICK_MS = 10;
/** A cell that has waited this long gives back the memory of its garbage. */
const REST_MS = 500;
/** Answers are passed as arguments, of which a call can take only so many. */
const MAX_ANSWER_PARTS = 3 * 512;

export class CellTask {
  readonly #id: number;
  readonly #setupJson: string;
  readonly #setup: CellSetup;
  readonly #supply: SandboxSupply;
  readonly #cpu: CpuMeter | undefined;
  readonly #relief: MemoryRelief;
  readonly #answers: Answers = [];
  #sandbox: Sandbox | undefined;
  #isStopped = false;
  #isBusy = false;
  #wake: (() => void) | undefined;
  #deliverReply: ((text: string) => void) | undefined;

  constructor(id: number, setupJson: string, supply: SandboxSupply) {
    this.#id = id;
    this.#setupJson = setupJson;
    // oxlint-disable-next-line typescript/no-unsafe-type-assertion -- the runtime wrote it
    this.#setup = JSON.parse(setupJson) as CellSetup;
    this.#supply = supply;
    this.#relief = new MemoryRelief(id, this.#setup.limits.memoryMb);
    this.#cpu = this.#setup.limits.cpuMs === undefined ? undefined : new CpuMeter();
  }

  /** Resolves when nothing of the cell is left. */
  async run(rawSource: string): Promise<void> {
    try {
      const { sealed } = this.#setup;
      await (sealed ? this.#runReference(sealed) : this.#runProgram(rawSource));
    } catch {
      // If the cell has already ended, as after `exit()`, the runtime ignores either message.
      if (this.#sandbox?.isDisposed && !this.#isStopped) this.#exceed("memoryMb");
      else if (!this.#isStopped) this.#end("host_failure");
    }
    this.#sandbox?.dispose();
    this.#send(FromWorker.released);
    this.#supply.replenish();
  }

  receive({ kind, number, text }: Message): void {
    if (kind === ToWorker.reply) return this.#deliverReply?.(text);
    if (kind === ToWorker.stop) this.#stop();
    else this.#answers.push(kind, number, text);
    this.#wake?.();
  }

  #stop(): void {
    this.#isStopped = true;
    // Once there is an isolate the parser may yet be reached, and only `released` settles that.
    if (this.#sandbox) this.#sandbox.dispose();
    else this.#end("cancelled");
  }

  async #runReference({ reference, policy }: NonNullable<CellSetup["sealed"]>): Promise<void> {
    const { sourceBytes } = this.#setup.limits;
    const result = await authenticate(reference, { root: ROOT_DESCRIPTOR, policy, sourceBytes });
    if ("check" in result) return this.#end(result.category);
    using source = result;
    if (!this.#isStopped) await this.#runProgram(source.sealedId);
  }

  #claim(): Sandbox {
    this.#queue(FromWorker.claimed);
    this.#sandbox = this.#supply.claim(this.#setup.limits.memoryMb);
    this.#sandbox.ask = (kind, text) =>
      new Promise((resolve) => {
        this.#deliverReply = resolve;
        this.#send(kind, 0, text);
      });
    return this.#sandbox;
  }

  async #runProgram(program: string | number): Promise<void> {
    const sandbox = this.#claim();
    const { allowEval } = this.#setup;
    let sleepMs = await this.#watch(sandbox.start(this.#id, this.#setupJson, allowEval, program));
    while (sleepMs !== CELL_ENDED) {
      this.#supply.replenish();
      await this.#rest(sandbox, sleepMs);
      if (this.#isStopped) return;
      const answers = this.#answers.splice(0, MAX_ANSWER_PARTS);
      sleepMs = await this.#watch(sandbox.resume(this.#id, answers));
    }
  }

  async #rest(sandbox: Sandbox, sleepMs: number): Promise<void> {
    const wakeAt = performance.now() + sleepMs;
    await this.#sleep(Math.min(sleepMs, REST_MS));
    if (sleepMs <= REST_MS || !this.#isIdle) return;
    await sandbox.shrink();
    await this.#sleep(wakeAt - performance.now());
  }

  async #watch(turn: Promise<number>): Promise<number> {
    this.#cpu?.resume();
    const ticker = setInterval(() => this.#inspect(true), TICK_MS);
    try {
      return await turn;
    } finally {
      clearInterval(ticker);
      this.#inspect(false);
    }
  }

  #inspect(isBusy: boolean): void {
    if (isBusy !== this.#isBusy) this.#queue(FromWorker.busy, Number(isBusy));
    addon().flush();
    this.#isBusy = isBusy;
    if (isBusy) this.#relief.check();
    if (this.#cpu && this.#cpu.charge() > (this.#setup.limits.cpuMs ?? 0)) this.#exceed("cpuMs");
  }

  get #isIdle(): boolean {
    return this.#answers.length === 0 && !this.#isStopped;
  }

  async #sleep(delayMs: number): Promise<void> {
    if (delayMs <= 0 || !this.#isIdle) return;
    const { promise, resolve } = Promise.withResolvers<void>();
    this.#wake = resolve;
    const cancel = startTimer(Math.ceil(delayMs), resolve);
    await promise;
    cancel();
  }

  #end(category: Category): undefined {
    this.#send(FromWorker.ended, CATEGORIES.indexOf(category));
  }

  #exceed(limit: keyof CellLimits): void {
    this.#send(FromWorker.exceeded, 0, limit);
  }

  #send(kind: number, number = 0, text = ""): void {
    this.#queue(kind, number, text);
    addon().flush();
  }

  #queue(kind: number, number = 0, text = ""): void {
    addon().queue(kind, this.#id, number, text);
  }
}
