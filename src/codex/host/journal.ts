// The host's own word to its launcher, one JSON line at a time.
import { closeSync, openSync, readSync, writeFileSync } from "node:fs";
import { StringDecoder } from "node:string_decoder";
import type { Ending, OutputItem } from "../../session/backend.js";
import type { CommandReport } from "./command-watch.js";

export type JournalEntry =
  | { type: "started"; name: string }
  | { type: "output"; item: OutputItem }
  | { type: "notification"; text: string }
  | { type: "ended"; name: string; ending: Ending; commands: CommandReport }
  /** Evidence lines that the host could not write. Each such entry replaces the one before. */
  | { type: "unwritten"; lines: string[] };

/** Writes at once, since Codex kills its host without warning. */
export function journalWriter(path: string): (entry: JournalEntry) => void {
  const file = openSync(path, "a");
  return (entry) => writeFileSync(file, `${JSON.stringify(entry)}\n`);
}

export class JournalReader implements Disposable {
  readonly #file: number;
  readonly #buffer = Buffer.alloc(2 ** 16);
  readonly #decoder = new StringDecoder();
  #partialLine = "";

  constructor(path: string) {
    this.#file = openSync(path, "r");
  }

  /** The entries that have been completed since the last call. */
  *read(): Generator<JournalEntry> {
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

export function readJournal(path: string): JournalEntry[] {
  using reader = new JournalReader(path);
  return [...reader.read()];
}

export function unwrittenEvidence(entries: JournalEntry[]): string[] {
  return entries.findLast((entry) => entry.type === "unwritten")?.lines ?? [];
}
