// The memory, descriptors and threads of this process and of its template, over a long run.
import { setTimeout as sleep } from "node:timers/promises";
import { descriptorCount, procNumber, templatesOf } from "../../test/support/processes.js";

export const SAMPLES = 20;
/** How far a measure may rise from the second quarter of the run to the last. Idle workers come and go. */
const SLACK = { mb: 16, descriptors: 4, threads: 2 };

const measure = (pid) => ({
  mb: Math.round(procNumber(pid, "status", "RssAnon") / 1024),
  descriptors: descriptorCount(pid),
  threads: procNumber(pid, "status", "Threads"),
});

export class Gauges {
  #samples = [];

  /** Returns the sample as text. */
  async sample() {
    globalThis.gc({ type: "major", flavor: "last-resort" }); // Or garbage would look like a leak.
    await sleep(100);
    this.#samples.push({ runtime: measure(process.pid), template: measure(templatesOf().at(-1)) });
    return JSON.stringify(this.#samples.at(-1));
  }

  /** A line for each measure that rose. */
  rises() {
    const quarter = SAMPLES / 4;
    return ["runtime", "template"].flatMap((name) =>
      Object.entries(SLACK).flatMap(([key, slack]) => {
        const median = (part) =>
          part.map((each) => each[name][key]).toSorted((a, b) => a - b)[quarter >> 1];
        const early = median(this.#samples.slice(quarter, 2 * quarter));
        const late = median(this.#samples.slice(-quarter));
        console.log(`${name} ${key}: ${early} -> ${late}`);
        return late > early + slack ? [`${name} ${key} rose by more than ${slack}`] : [];
      }),
    );
  }
}
