// What the host reports to its launcher, through a file with one JSON line for each report.
// It goes around Codex, which would cut long output and exits with 0 even when the program fails.
import { closeSync, openSync, readSync, writeFileSync } from "node:fs";
import { StringDecoder } from "node:string_decoder";
import type { Ending, OutputItem } from "../../backend/backend.js";
import type { SealrunError } from "../../contract/errors.js";
import type { CommandReport } from "./command-watch.js";

export type HostReport =
  | { type: "claimed" | "resumed" }
  | { type: "started"; name: string; runId: string | undefined }
  | { type: "output"; item: OutputItem }
  | { type: "notification"; text: string }
  | { type: "warning"; text: string }
  | { type: "ended"; name: string; ending: Ending; commands: CommandReport }
  /** The journal could not be opened, so nothing ran. */
  | { type: "refused"; code: SealrunError["code"]; message: string }
  /** Codex has answered this many calls of a run with a journal. The launcher must confirm them. */
  | { type: "answered"; count: number }
  /** Evidence lines that the host could not write. Each such report replaces the one before. */
  | { type: "unwritten"; lines: string[] };

/** Writes at once, since Codex kills its host without warning. */
export function reportWriter(path: string): (report: HostReport) => void {
  const file = openSync(path, "a");
  return (report) => writeFileSync(file, `${JSON.stringify(report)}\n`);
}

export class ReportReader implements Disposable {
  readonly #file: number;
  readonly #buffer = Buffer.alloc(2 ** 16);
  readonly #decoder = new StringDecoder();
  #partialLine = "";

  constructor(path: string) {
    this.#file = openSync(path, "r");
  }

  /** The reports that have been completed since the last call. */
  *read(): Generator<HostReport> {
    for (let count; (count = readSync(this.#file, this.#buffer)) > 0;) {
      const lines = this.#decoder.write(this.#buffer.subarray(0, count)).split("\n");
      lines[0] = this.#partialLine + lines[0];
      this.#partialLine = lines.pop() ?? "";
      for (const line of lines) yield JSON.parse(line);
    }
  }

  [Symbol.dispose](): void {
    closeSync(this.#file);
  }
}

export function readReports(path: string): HostReport[] {
  using reader = new ReportReader(path);
  return [...reader.read()];
}

export function unwrittenEvidence(reports: HostReport[]): string[] {
  return reports.findLast((report) => report.type === "unwritten")?.lines ?? [];
}
