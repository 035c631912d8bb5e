import { Sandbox } from "./sandbox.js";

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
    setImmediate(() => {
      if (this.#owedMemoryMb !== undefined) this.#spare = new Sandbox(this.#owedMemoryMb);
      this.#owedMemoryMb = undefined;
    });
  }
}
