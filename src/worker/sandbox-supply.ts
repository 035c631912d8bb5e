import { Sandbox } from "./sandbox.js";

/** Lets a cell's reply reach its client first. On 2 cores that is a quarter of an idle cell's time. */
const REPLENISH_DELAY_MS = 1;

/** Keeps one blank isolate ready, so that a cell does not wait for V8 to make it. */
export class SandboxSupply {
  #spare: Sandbox | undefined;
  /** Set by a claim alone, so that a refused request causes no isolate to be made. */
  #owedMemoryMb: number | undefined;

  claim(memoryMb: number): Sandbox {
    const spare = this.#spare;
    this.#spare = undefined;
    this.#owedMemoryMb = memoryMb;
    if (spare?.memoryMb === memoryMb) return spare;
    spare?.dispose();
    return new Sandbox(memoryMb);
  }

  /** Call when a cell has paused or ended, so that the work is off its path. */
  replenish(): void {
    if (this.#owedMemoryMb === undefined) return;
    setTimeout(() => {
      if (this.#owedMemoryMb !== undefined) this.#spare = new Sandbox(this.#owedMemoryMb);
      this.#owedMemoryMb = undefined;
    }, REPLENISH_DELAY_MS);
  }
}
