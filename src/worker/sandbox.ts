// One isolate. Each cell that it runs gets a new context, with the guest installed in it.
import { readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { setFlagsFromString } from "node:v8";
import ivm from "isolated-vm";
import { addon } from "../addon/addon.js";
import type { Expected } from "./guest/engine.js";

/** Each file's sealed id and path, and then each bare import and its path, end to end. */
export type SealedProgram = [files: (number | string)[], imports: string[]];

/** What native/engine.cc gives the worker. A turn returns how long to sleep, or how the cell ended. */
interface Turns {
  /** Parses the program, which is raw source or sealed buffers, and runs its first turn. */
  start(
    cell: number,
    setupJson: string,
    allowEval: boolean,
    program: string | SealedProgram,
  ): number;
  resume(cell: number, parsedJson?: string): number;
  /** Reads a model's text on behalf of a cell that runs in another isolate. */
  parse(cell: number, text: string, readingJson: string): string;
  /** Collects all garbage, and gives its pages back. Runs no JavaScript. */
  shrink(): void;
}

type Install = (expected: Expected) => Turns;

// Read now, since a confined worker opens no file.
const SCRIPTS = join(import.meta.dirname, "scripts");
for (const file of readdirSync(SCRIPTS)) {
  addon().addScript(basename(file, ".js"), readFileSync(join(SCRIPTS, file)));
}

// Set here, since a V8 flag on the command line makes Node compile its own modules afresh.
setFlagsFromString("--no-validate-asm"); // asm.js is a way into the WebAssembly compiler.

const SHRINK_STEP_BYTES = 2 * 2 ** 20;
/** A collection cannot be interrupted, and one of a larger heap would delay a termination. */
const MAX_SHRUNK_BYTES = 64 * 2 ** 20;

/** Dead contexts are not worth collecting: past this much heap, a new isolate is cheaper. */
const MAX_REUSED_BYTES = 8 * 2 ** 20;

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

interface Realm {
  start: ivm.Reference<Turns["start"]>;
  resume: ivm.Reference<Turns["resume"]>;
  turns: ivm.Reference<Turns>;
  /** Every handle that keeps the context alive. */
  handles: { release(): void }[];
}

const BY_REFERENCE = { reference: true } as const;

function makeRealm(isolate: ivm.Isolate, expected: Expected): Realm {
  const context = isolate.createContextSync();
  const engine = engineModule.createSync(context);
  const install: ivm.Reference<Install> = engine.getSync("install", BY_REFERENCE);
  const turns: ivm.Reference<Turns> = install.applySync(undefined, [expected], {
    result: BY_REFERENCE,
  });
  const start = turns.getSync("start", BY_REFERENCE);
  const resume = turns.getSync("resume", BY_REFERENCE);
  return { start, resume, turns, handles: [context, engine, install, turns, start, resume] };
}

export class Sandbox {
  readonly memoryMb: number;
  readonly #isolate: ivm.Isolate;
  #realm: Realm | undefined;
  #parse: ivm.Reference<Turns["parse"]> | undefined;
  #shrunkBytes = 0;

  constructor(memoryMb: number) {
    sizeYoungGeneration(memoryMb);
    this.memoryMb = memoryMb;
    this.#isolate = new ivm.Isolate({ memoryLimit: memoryMb });
  }

  /** True before `dispose()` only if the isolate ran out of memory. */
  get isDisposed(): boolean {
    return this.#isolate.isDisposed;
  }

  /** Makes the next cell's context, unless it is there. */
  prepare(expected: Expected = "codex"): Realm {
    return (this.#realm ??= makeRealm(this.#isolate, expected));
  }

  /** Both turns run on another thread, and reject if the program was stopped. */
  start(...args: Parameters<Turns["start"]>): Promise<number> {
    return this.prepare().start.apply(undefined, args, { arguments: { copy: true } });
  }

  resume(cell: number, parsedJson?: string): Promise<number> {
    return this.prepare().resume.apply(undefined, [cell, parsedJson]);
  }

  parse(...args: Parameters<Turns["parse"]>): Promise<string> {
    this.#parse ??= this.prepare().turns.getSync("parse", BY_REFERENCE);
    return this.#parse.apply(undefined, args);
  }

  /** Lets go of a completed cell's context. Returns whether the isolate is fit for another cell. */
  clear(): boolean {
    for (const handle of this.#realm?.handles ?? []) handle.release();
    this.#realm = undefined;
    const heap = this.#isolate.getHeapStatisticsSync();
    const bytes = heap.used_heap_size + heap.externally_allocated_size;
    return bytes < Math.min(MAX_REUSED_BYTES, this.memoryMb * 2 ** 17);
  }

  /** For a cell that is resting: its young generation would stay resident for as long as it waits. */
  async shrink(): Promise<void> {
    const { total_physical_size: resident, used_heap_size: used } =
      this.#isolate.getHeapStatisticsSync();
    if (resident < 2 * this.#shrunkBytes + SHRINK_STEP_BYTES || used > MAX_SHRUNK_BYTES) return;
    const { turns, handles } = this.prepare();
    const shrink = turns.getSync("shrink", BY_REFERENCE);
    handles.push(shrink);
    await shrink.apply();
    this.#shrunkBytes = this.#isolate.getHeapStatisticsSync().total_physical_size;
  }

  dispose(): void {
    if (!this.#isolate.isDisposed) this.#isolate.dispose();
  }
}
