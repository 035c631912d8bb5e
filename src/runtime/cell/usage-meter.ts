import type { Usage } from "../../backend/backend.js";
import type { Message } from "../../ipc/messages.js";

const toMicrosecond = (ms: number): number => Math.round(ms * 1000) / 1000;

/** One cell's usage, from the runtime's own clock and the worker's latest report. */
export class UsageMeter {
  cpuMs = 0;
  /** What its worker holds, beyond a blank one. */
  heldBytes = 0;
  readonly #requestedAt = performance.now();
  #placedAt: number | undefined;
  #peakHeapBytes = 0;

  placed(): void {
    this.#placedAt = performance.now();
  }

  report({ number: kibibytes, text }: Message): void {
    const [microseconds = 0, heldBytes = 0] = text.split(" ").map(Number);
    this.cpuMs = microseconds / 1000;
    this.heldBytes = heldBytes;
    this.#peakHeapBytes = kibibytes * 1024;
  }

  read(): Usage {
    const now = performance.now();
    const placedAt = this.#placedAt ?? now;
    return {
      cpuMs: this.cpuMs,
      wallMs: toMicrosecond(now - placedAt),
      queueMs: toMicrosecond(placedAt - this.#requestedAt),
      peakHeapBytes: this.#peakHeapBytes,
    };
  }
}
