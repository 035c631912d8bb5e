// A listener's log and metrics. Nothing that a client or a program wrote goes into either: only
// modes, categories, digests and numbers.
import { type Logger, pino, stdTimeFunctions } from "pino";
import { collectDefaultMetrics, Counter, Gauge, Histogram, Registry } from "prom-client";
import type { Ending, Mode } from "../backend/backend.js";
import type { PlainReply } from "../host/caller.js";
import type { Subscriber } from "../runtime/feed/feed.js";
import type { Refusal } from "./connections.js";

/** Past this much unread log, lines are dropped, so that a stalled reader stalls no cell. */
const MAX_UNWRITTEN_BYTES = 4 * 2 ** 20;
const DURATION_BUCKETS = [0.005, 0.025, 0.1, 0.5, 2.5, 10, 60, 300];

/**
 * A system's error may name a path, which may hold spaces. So all that is quoted around a slash is
 * left out, and then all from the first word with a slash to the last, apart from the error's code.
 */
export function withoutPaths(reason: string): string {
  return reason
    .replace(/(?<!\S)(['"]).*\/.*\1/s, "/")
    .replace(/(?<!\S)\S*\/(?:.*\/)?\S*/s, (cut) => {
      const [, code] = / \((E[A-Z]+): /.exec(cut) ?? [];
      return code ? `[path] (${code})` : "[path]";
    });
}

export class Telemetry {
  readonly log: Logger = pino(
    {
      base: { pid: process.pid },
      timestamp: stdTimeFunctions.isoTime,
      formatters: { level: (level) => ({ level }) },
    },
    // Pino's own destination throws on a full disk, and at exit retries a write for ever.
    {
      write(line) {
        if (process.stderr.writableLength < MAX_UNWRITTEN_BYTES) process.stderr.write(line);
      },
    },
  );
  readonly #registry = new Registry();
  readonly #cells = new Counter({
    ...this.#metric("cells_total", "Cells that have ended"),
    labelNames: ["mode", "category"],
  });
  readonly #durations = new Histogram({
    ...this.#metric("cell_duration_seconds", "Time from a cell's request to its end"),
    labelNames: ["mode"],
    buckets: DURATION_BUCKETS,
  });
  readonly #refusals = new Counter({
    ...this.#metric("refusals_total", "Connections and requests that were turned away"),
    labelNames: ["reason"],
  });

  constructor() {
    collectDefaultMetrics({ register: this.#registry });
  }

  readonly subscriber: Subscriber = ({ mode }) => {
    const began = performance.now();
    return { ended: (ending) => this.#cellEnded(mode, ending, performance.now() - began) };
  };

  #cellEnded(mode: Mode, { category, attestation, cause }: Ending, durationMs: number): void {
    this.#cells.inc({ mode, category });
    this.#durations.observe({ mode }, durationMs / 1000);
    const fields = {
      mode,
      category,
      durationMs: Math.round(durationMs),
      parserInputSha256: attestation?.parserInputSha256,
      cause: cause && withoutPaths(cause),
    };
    this.log[category === "host_failure" || cause ? "error" : "info"](fields, "a cell ended");
  }

  /** Counted and not logged, since any stranger can cause one. */
  readonly refused = (reason: Refusal): void => this.#refusals.inc({ reason });

  gauge(name: string, help: string, read: () => number): void {
    const gauge: Gauge = new Gauge({
      ...this.#metric(name, help),
      collect: () => gauge.set(read()),
    });
  }

  async scrape(): Promise<PlainReply> {
    const headers = { "content-type": this.#registry.contentType };
    return { status: 200, headers, body: await this.#registry.metrics() };
  }

  #metric(name: string, help: string) {
    return { name: `sealrun_${name}`, help, registers: [this.#registry] };
  }
}
