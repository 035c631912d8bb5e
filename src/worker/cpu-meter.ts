function processCpuMs(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

/**
 * The time that a cell spends computing. A turn is charged the lesser of its wall time and the
 * process's CPU time, so that waiting for a core on a loaded machine costs it nothing.
 */
export class CpuMeter {
  #usedMs = 0;
  #wallMark = 0;
  #cpuMark = 0;

  resume(): void {
    this.#wallMark = performance.now();
    this.#cpuMark = processCpuMs();
  }

  /** Charges the time since the last call of either method, and returns the total. */
  charge(): number {
    const wallMark = this.#wallMark;
    const cpuMark = this.#cpuMark;
    this.resume();
    this.#usedMs += Math.min(this.#wallMark - wallMark, this.#cpuMark - cpuMark);
    return this.#usedMs;
  }
}
