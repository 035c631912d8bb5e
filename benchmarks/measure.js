// Takes the samples. Contenders take turns, so that a change in the machine's load hits them alike.
import { setTimeout as sleep } from "node:timers/promises";

const BAR_WIDTH = 24;
const DEADLINE_MS = 30_000;

/** Rejects if the promise is still pending at the deadline, so that a silent host ends the run. */
export function inTime(promise) {
  const late = Promise.withResolvers();
  const timer = setTimeout(
    () => late.reject(new Error(`no answer in ${DEADLINE_MS} ms`)),
    DEADLINE_MS,
  );
  return Promise.race([promise, late.promise]).finally(() => clearTimeout(timer));
}

export class Bench {
  /** `only` is a pattern for "section: name". `samples` replaces each measurement's own count. */
  constructor(section, { only = "", samples }) {
    this.section = section;
    this.only = new RegExp(only, "i");
    this.samples = samples;
  }

  select(cases) {
    return cases.filter(({ name }) => this.only.test(`${this.section}: ${name}`));
  }

  /**
   * A contender is `{ name, sample }`, where `sample()` resolves to milliseconds. Resolves to
   * `{ name, median, p99, samples }` for each.
   */
  async compare({ name, samples }, contenders) {
    const count = this.samples ?? samples;
    const warmUps = Math.ceil(count / 4);
    const times = contenders.map(() => []);
    for (let round = 0; round < warmUps + count; round++) {
      this.progress(name, round, warmUps + count);
      for (const turn of contenders.keys()) {
        const index = (round + turn) % contenders.length;
        const contender = contenders[index];
        const start = performance.now();
        const ms = await inTime(contender.sample()).catch((cause) => {
          throw new Error(`${name}, ${contender.name}: ${cause.message}`, { cause });
        });
        if (round >= warmUps) times[index].push(ms);
        // Lets the contender clean up outside the next one's sample. More work leaves more to clean.
        await sleep(Math.min(50, 8 + (performance.now() - start) / 2));
      }
    }
    return contenders.map((contender, index) => summarize(contender.name, times[index]));
  }

  progress(name, done, total) {
    const label = `${this.section}: ${name}`;
    if (process.stderr.isTTY) {
      const bar = "█".repeat((BAR_WIDTH * done) / total).padEnd(BAR_WIDTH, "░");
      process.stderr.write(`\r${`${bar} ${label}`.slice(0, process.stderr.columns - 1)}\x1b[K`);
    } else if (done === 0) console.error(label);
  }
}

export function clearProgress() {
  if (process.stderr.isTTY) process.stderr.write("\r\x1b[K");
}

function summarize(name, samples) {
  const sorted = samples.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  const median = (sorted[Math.floor(middle)] + sorted[Math.ceil(middle)]) / 2;
  return { name, median, p99: sorted[Math.ceil(sorted.length * 0.99) - 1], samples };
}

export function check(actual, expected) {
  if (actual === expected) return;
  throw new Error(`expected "${expected.slice(0, 80)}", got "${String(actual).slice(0, 80)}"`);
}

/** A contender whose sample is one call of `run`, which must give `expected`. */
export function timed(name, expected, run) {
  return {
    name,
    async sample() {
      const start = performance.now();
      const actual = await run();
      const ms = performance.now() - start;
      check(actual, expected);
      return ms;
    },
  };
}

/** One line of the report. `target` is the greatest ratio of the medians that is wanted. */
export function row(name, subject, baseline, target) {
  const ratio = subject.median / baseline.median;
  return { name, subject, baseline, ratio, target, met: target && ratio <= target };
}
