// One isolate with the guest installed, used for one cell and then thrown away.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setFlagsFromString } from "node:v8";
import ivm from "isolated-vm";
import { addon } from "../addon/addon.js";
import type { Answers } from "./guest/engine.js";

/** What native/engine.cc gives the worker. A turn returns how long to sleep, or `CELL_ENDED`. */
interface Turns {
  /** Parses the program, which is raw source or a sealed buffer's id, and runs its first turn. */
  start(cell: number, setupJson: string, allowEval: boolean, program: string | number): number;
  resume(cell: number, ...answers: Answers): number;
  /** Collects all garbage, and gives its pages back. Runs no JavaScript. */
  shrink(): void;
}

type Install = (guestSource: string, ask: unknown) => Turns;

const GUEST_SOURCE = readFileSync(join(import.meta.dirname, "guest-script.js"), "utf8");

// Set here, since a V8 flag on the command line makes Node compile its own modules afresh.
setFlagsFromString("--no-validate-asm"); // asm.js is a way into the WebAssembly compiler.

const SHRINK_STEP_BYTES = 2 * 2 ** 20;
/** A collection cannot be interrupted, and one of a larger heap would delay a termination. */
const MAX_SHRUNK_BYTES = 64 * 2 ** 20;

const engineModule = new ivm.NativeModule(addon().path);

/**
 * isolated-vm's own young generation is so small that allocation spends its time collecting. This one
 * grows in one step, since starting large adds a tenth to the cost of every isolate.
 */
function sizeYoungGeneration(memoryMb: number): void {
  const mostMb = Math.min(Math.ceil(memoryMb / 16), 32);
  setFlagsFromString(
    `--min-semi-space-size=${Math.min(mostMb, 2)} --max-semi-space-size=${mostMb} --semi-space-growth-factor=16`,
  );
}

export class Sandbox {
  readonly memoryMb: number;
  /** Puts a question of the guest's to the runtime. The isolate waits for the reply. */
  ask: (kind: number, text: string) => Promise<string> = () => Promise.resolve("");
  readonly #isolate: ivm.Isolate;
  readonly #start: ivm.Reference<Turns["start"]>;
  readonly #resume: ivm.Reference<Turns["resume"]>;
  readonly #shrink: ivm.Reference<Turns["shrink"]>;
  #shrunkBytes = 0;

  constructor(memoryMb: number) {
    sizeYoungGeneration(memoryMb);
    this.memoryMb = memoryMb;
    this.#isolate = new ivm.Isolate({ memoryLimit: memoryMb });
    const context = this.#isolate.createContextSync();
    const engine = engineModule.createSync(context);
    const install: ivm.Reference<Install> = engine.getSync("install", { reference: true });
    const ask = new ivm.Reference((kind: number, text: string) => this.ask(kind, text));
    const turns: ivm.Reference<Turns> = install.applySync(undefined, [GUEST_SOURCE, ask], {
      result: { reference: true },
    });
    ask.release(); // The isolate has its own, which goes when it does.
    this.#start = turns.getSync("start", { reference: true });
    this.#resume = turns.getSync("resume", { reference: true });
    this.#shrink = turns.getSync("shrink", { reference: true });
  }

  /** True before `dispose()` only if the isolate ran out of memory. */
  get isDisposed(): boolean {
    return this.#isolate.isDisposed;
  }

  /** Both turns run on another thread, and reject if the program was stopped. */
  start(...args: Parameters<Turns["start"]>): Promise<number> {
    return this.#start.apply(undefined, args);
  }

  resume(cell: number, answers: Answers): Promise<number> {
    return this.#resume.apply(undefined, [cell, ...answers]);
  }

  /** For a cell that is resting: its young generation would stay resident for as long as it waits. */
  async shrink(): Promise<void> {
    const { total_physical_size: resident, used_heap_size: used } =
      this.#isolate.getHeapStatisticsSync();
    if (resident < 2 * this.#shrunkBytes + SHRINK_STEP_BYTES || used > MAX_SHRUNK_BYTES) return;
    await this.#shrink.apply();
    this.#shrunkBytes = this.#isolate.getHeapStatisticsSync().total_physical_size;
  }

  dispose(): void {
    if (!this.#isolate.isDisposed) this.#isolate.dispose();
  }
}
