// Keeps isolates ready, so that a cell does not wait for V8: one blank spare, and those that have
// just completed a cell and may be used again by the same session or tenant.
import type { CellSetup } from "../ipc/messages.js";
import { Sandbox } from "./sandbox.js";

/** Lets a cell's reply reach its client first. On 2 cores that is a quarter of an idle cell's time. */
const PREPARE_DELAY_MS = 1;
/** Reuse pays only when cells follow closely. After a pause, the spare is as quick. */
const KEEP_MS = 1000;
const MOST_KEPT = 8;

interface Kept {
  key: string;
  sandbox: Sandbox;
  timer: NodeJS.Timeout;
}

/** An isolate's memory limit and its `eval` setting are for good. */
function keyOf({ reuseKey, limits, allowEval, sealed }: CellSetup): string | undefined {
  if (sealed || reuseKey === undefined) return undefined;
  return `${reuseKey} ${limits.memoryMb} ${allowEval}`;
}

export class SandboxSupply {
  /** Oldest first. */
  readonly #kept = new Set<Kept>();
  #spare: Sandbox | undefined;
  /** Set by a claim alone, so that a refused request causes no isolate to be made. */
  #owedMemoryMb: number | undefined;

  claim(setup: CellSetup): Sandbox {
    const key = keyOf(setup);
    const kept = this.#kept.values().find((each) => each.key === key);
    if (kept) return this.#take(kept);

    const { memoryMb } = setup.limits;
    const spare = this.#spare;
    this.#spare = undefined;
    this.#owedMemoryMb = memoryMb;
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
      sandbox.prepare();
      kept.timer = setTimeout(() => this.#take(kept).dispose(), KEEP_MS);
    };
    const kept: Kept = { key, sandbox, timer: setTimeout(prepare, PREPARE_DELAY_MS) };
    this.#kept.add(kept);
  }

  /** Call when a cell has paused or ended, so that the work is off its path. */
  replenish(): void {
    if (this.#owedMemoryMb === undefined) return;
    setTimeout(() => {
      if (this.#owedMemoryMb === undefined) return;
      this.#spare = new Sandbox(this.#owedMemoryMb);
      this.#spare.prepare();
      this.#owedMemoryMb = undefined;
    }, PREPARE_DELAY_MS);
  }

  #take(kept: Kept): Sandbox {
    clearTimeout(kept.timer);
    this.#kept.delete(kept);
    return kept.sandbox;
  }
}
