// One isolate. Each cell that it runs gets a new context, with the guest installed in it.
import { readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { setFlagsFromString } from "node:v8";
import ivm from "isolated-vm";
import { addon } from "../addon/addon.js";
import type { Profile } from "../ipc/profile.js";
import type { Reading } from "./libraries/code/body.js";

/** Each file's sealed id and path, and then each bare import and its path, end to end. */
export type SealedSources = [files: (number | string)[], imports: string[]];

/** What native/engine.cc gives the worker. A cell's turn returns only if the worker is to go on. */
interface Turns {
  /** Gives the cell a limit on its memory, and a way to report its usage. False if it cannot. */
  startMeter(memoryMb: number): boolean;
  /** Parses the sealed buffers, or else the raw source that the worker was sent, and runs that. */
  start(allowEval: boolean, sources: SealedSources | undefined): number;
  /** Reads a model's text, on behalf of a cell that runs in another context. */
  parse(text: string, readingJson: string): string;
  resume(parsedJson: string): number;
}

// Read now, since a confined worker opens no file.
const SCRIPTS = join(import.meta.dirname, "scripts");
for (const file of readdirSync(SCRIPTS)) {
  addon().addScript(basename(file, ".js"), readFileSync(join(SCRIPTS, file)));
}

const SAMPLE = `interface A<T> { a?: T[]; b: string }
const f = async <T>(a: A<T>): Promise<number> => (await a as T[]).length;
function g<T extends object>(a: T, b = 1): number { let n = b; for (const c of [1, 2]) n += c * 2; return n }
if (g({ a: "b" }) > 1) await tools.h({ c: f({}) });`;
/** Enough for V8 to compile the parser's hot functions, which each fork would otherwise do itself. */
const SAMPLE_ROUNDS = 30;
const BY_REFERENCE = { reference: true } as const;
const engineModule = new ivm.NativeModule(addon().path);

class Realm {
  readonly turns: { [Name in keyof Turns]: ivm.Reference<Turns[Name]> };
  /** Every handle that keeps the context alive. */
  readonly #handles: { release(): void }[];

  constructor(isolate: ivm.Isolate, globals: Profile["globals"]) {
    const context = isolate.createContextSync();
    const engine = engineModule.createSync(context);
    const install: ivm.Reference<(globals: string) => Turns> = engine.getSync(
      "install",
      BY_REFERENCE,
    );
    const all: ivm.Reference<Turns> = install.applySync(undefined, [globals], {
      result: BY_REFERENCE,
    });
    this.turns = {
      startMeter: all.getSync("startMeter", BY_REFERENCE),
      start: all.getSync("start", BY_REFERENCE),
      parse: all.getSync("parse", BY_REFERENCE),
      resume: all.getSync("resume", BY_REFERENCE),
    };
    this.#handles = [context, engine, install, all, ...Object.values(this.turns)];
  }

  release(): void {
    for (const handle of this.#handles) handle.release();
  }
}

export class Sandbox {
  readonly profile: Profile;
  readonly #isolate: ivm.Isolate;
  #realm: Realm;
  /** No model's code ever runs in this context. */
  #parser: Realm | undefined;

  constructor(profile: Profile) {
    // isolated-vm's own young generation is so small that allocation spends its time collecting. This
    // one grows in one step, since starting large adds to the cost of every fork.
    const mostMb = Math.min(Math.ceil(profile.memoryMb / 16), 32);
    setFlagsFromString(
      `--min-semi-space-size=${Math.min(mostMb, 2)} --max-semi-space-size=${mostMb} --semi-space-growth-factor=16`,
    );
    this.profile = profile;
    this.#isolate = new ivm.Isolate({ memoryLimit: profile.memoryMb });
    this.#realm = new Realm(this.#isolate, profile.globals);
    for (let round = 0; profile.hasParser && round < SAMPLE_ROUNDS; round++) {
      this.parse(SAMPLE, { returnsLast: true, keepsMeaning: true });
    }
  }

  /** True before `dispose()` only if the isolate ran out of memory. */
  get isDisposed(): boolean {
    return this.#isolate.isDisposed;
  }

  startMeter(): boolean {
    return this.#realm.turns.startMeter.applySync(undefined, [this.profile.memoryMb]);
  }

  start(sources?: SealedSources): number {
    const options = sources && { arguments: { copy: true as const } };
    return this.#realm.turns.start.applySync(undefined, [this.profile.allowEval, sources], options);
  }

  parse(text: string, reading: Reading): string {
    this.#parser ??= new Realm(this.#isolate, "codex");
    return this.#parser.turns.parse.applySync(undefined, [text, JSON.stringify(reading)]);
  }

  resume(parsedJson: string): number {
    return this.#realm.turns.resume.applySync(undefined, [parsedJson]);
  }

  /** Lets go of a completed cell's context, and makes the next one's. */
  renew(): void {
    this.#realm.release();
    this.#realm = new Realm(this.#isolate, this.profile.globals);
  }

  dispose(): void {
    this.#isolate.dispose();
  }
}
