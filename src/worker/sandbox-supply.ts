// Keeps isolates ready, so that a cell does not wait for V8: one blank spare, and those that have
// just completed a cell and may be used again by the same session or tenant.
import type { CellSetup } from "../ipc/messages.js";
import type { Expected } from "./guest/engine.js";
import { Sandbox } from "./sandbox.js";

/** Lets a cell's reply reach its client first. On 2 cores that is a quarter of an idle cell's time. */
const PREPARE_DELAY_MS = 1;
/** A session that came back this soon is waiting for its next context, so that is not delayed. */
const HURRY_MS = 3;
/** Reuse pays only when cells follow closely. After a pause, the spare is as quick. */
const KEEP_MS = 1000;
const MOST_KEPT = 8;

interface Kept {
  key: string;
  sandbox: Sandbox;
  since: number;
  /** To make its next context, and then to dispose of it. */
  timer: Disposable;
}

/** An isolate's memory limit and its `eval` setting are for good. */
function keyOf({ reuseKey, limits, allowEval, sealed }: CellSetup): string | undefined {
  if (sealed || reuseKey === undefined) return undefined;
  return `${reuseKey} ${limits.memoryMb} ${allowEval}`;
}

const kindOf = ({ code, globals }: CellSetup): Expected => (code ? "code" : (globals ?? "codex"));

export class SandboxSupply {
  /** Oldest first. */
  readonly #kept = new Set<Kept>();
  readonly #hurried = new WeakSet<Sandbox>();
  #expected: Expected = "codex";
  #spare: Sandbox | undefined;
  /** Set by a claim alone, so that a refused request causes no isolate to be made. */
  #owedMemoryMb: number | undefined;

  claim(setup: CellSetup): Sandbox {
    const key = keyOf(setup);
    const kept = this.#kept.values().find((each) => each.key === key);
    if (kept) {
      if (performance.now() - kept.since < HURRY_MS) this.#hurried.add(kept.sandbox);
      return this.#take(kept);
    }

    const { memoryMb } = setup.limits;
    const spare = this.#spare;
    this.#spare = undefined;
    this.#owedMemoryMb = memoryMb;
    this.#expected = kindOf(setup);
    if (spare?.memoryMb === memoryMb) return spare;
    spare?.dispose();
    return new Sandbox(memoryMb);
  }

  /** Takes back the isolate of a cell that completed. */
  recycle(sandbox: Sandbox, setup: CellSetup): void {
    const key = keyOf(setup);
    if (key === undefined || !sandbox.clear()) return sandbox.dispose();
    const [oldest] = this.#kept.size < MOST_KEPT ? [] : this.#kept;
    if (oldest) this.#take(oldest).dispose();
    const prepare = (): void => {
      sandbox.prepare(kindOf(setup));
      kept.timer = setTimeout(() => this.#take(kept).dispose(), KEEP_MS);
    };
    const isHurried = this.#hurried.delete(sandbox);
    const timer = isHurried ? setImmediate(prepare) : setTimeout(prepare, PREPARE_DELAY_MS);
    const kept: Kept = { key, sandbox, since: performance.now(), timer };
    this.#kept.add(kept);
  }

  /** Call when a cell has paused or ended, so that the work is off its path. */
  replenish(): void {
    if (this.#owedMemoryMb === undefined) return;
    setTimeout(() => {
      if (this.#owedMemoryMb === undefined) return;
      this.makeSpare(this.#owedMemoryMb);
      this.#owedMemoryMb = undefined;
    }, PREPARE_DELAY_MS);
  }

  makeSpare(memoryMb: number): void {
    this.#spare = new Sandbox(memoryMb);
    this.#spare.prepare(this.#expected);
  }

  #take(kept: Kept): Sandbox {
    kept.timer[Symbol.dispose]();
    this.#kept.delete(kept);
    return kept.sandbox;
  }
}
