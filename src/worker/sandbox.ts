// One isolate with the guest installed, used for one cell and then thrown away.
import { hash } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setFlagsFromString } from "node:v8";
import ivm from "isolated-vm";
import type { ParserInput } from "../contract/attestation.js";
import { addon } from "../source/addon.js";
import type { SealedSource } from "../source/authenticate.js";
import type { Answers } from "./guest/engine.js";
import type { Guest } from "./guest/main.js";

type Install = (engine: unknown, ask: unknown) => Guest;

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
  readonly #admitText: ivm.Reference<Guest["admitText"]>;
  readonly #admitSealed: ivm.Reference<Guest["admitSealed"]>;
  readonly #turn: ivm.Reference<Guest["turn"]>;
  readonly #shrink: ivm.Reference<() => void>;
  #shrunkBytes = 0;

  constructor(memoryMb: number) {
    sizeYoungGeneration(memoryMb);
    this.memoryMb = memoryMb;
    this.#isolate = new ivm.Isolate({ memoryLimit: memoryMb });
    const context = this.#isolate.createContextSync();
    const engine = engineModule.createSync(context);
    const runGuest: ivm.Reference<(source: string) => Install> = engine.getSync("runGuest", {
      reference: true,
    });
    const install = runGuest.applySync(undefined, [GUEST_SOURCE], { result: { reference: true } });
    const ask = new ivm.Reference((kind: number, text: string) => this.ask(kind, text));
    const guest: ivm.Reference<Guest> = install.applySync(undefined, [engine.derefInto(), ask], {
      result: { reference: true },
    });
    this.#shrink = engine.getSync("shrink", { reference: true });
    ask.release(); // The isolate has its own, which goes when it does.
    this.#admitText = guest.getSync("admitText", { reference: true });
    this.#admitSealed = guest.getSync("admitSealed", { reference: true });
    this.#turn = guest.getSync("turn", { reference: true });
  }

  /** True before `dispose()` only if the isolate ran out of memory. */
  get isDisposed(): boolean {
    return this.#isolate.isDisposed;
  }

  admitText(setupJson: string, source: string): void {
    this.#admitText.applySync(undefined, [setupJson, source]);
  }

  /** Returns the measure of the very string that the parser will be given. */
  admitSealed(setupJson: string, source: SealedSource): ParserInput {
    const transcoded: unknown = this.#admitSealed.applySync(undefined, [
      setupJson,
      source.sealedId,
      source.isAscii,
    ]);
    if (typeof transcoded !== "string") return { bytes: source.status.size, sha256: source.sha256 };
    const encoded = Buffer.from(transcoded);
    return { bytes: encoded.length, sha256: hash("sha256", encoded) };
  }

  /** Runs on another thread. Rejects if the program was stopped. */
  turn(cell: number, answers: Answers): Promise<number> {
    return this.#turn.apply(undefined, [cell, ...answers]);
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
