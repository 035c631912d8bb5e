// Runs a program against its record. No tool is called, and nothing is written.
import type { RecordedTerms } from "../admission/terms.js";
import type { CellJournal, JournaledRequest, JournalSource } from "./cell-journal.js";
import { type Difference, Playback } from "./playback.js";
import type { JournalReader, Summary } from "./reader.js";

/** Whether the program came to its own end. Any other run was stopped from outside, or killed. */
function endedByItself(end: Summary["end"]): boolean {
  if (end?.category === "limit_exceeded") return end.limit === undefined;
  return ["completed", "runtime_error", "syntax_error"].includes(end?.category ?? "");
}

export class ReplayedJournal implements JournalSource {
  readonly recorded: RecordedTerms;
  /** It makes no call, and so needs nobody's consent. */
  readonly canPause = true;
  /** Whether the cell was stopped because the record goes no further. */
  hasReachedEnd = false;
  readonly #summary: Summary;
  readonly #playback: Playback;

  constructor(reader: JournalReader, summary: Summary, isDraft: boolean) {
    const { start, end } = summary;
    const wasCutShort = !isDraft && !endedByItself(end);
    const terms = { ...start, safeguards: undefined };
    this.recorded = isDraft ? { ...terms, tools: undefined } : { ...terms, isUntimed: true };
    this.#summary = summary;
    this.#playback = new Playback(reader, summary, {
      runId: start.runId,
      purpose: isDraft ? "draft" : "replay",
      // A run that was cut short is replayed up to its last call and its last output.
      ending: ({ difference, isUsedUp, output, stop }, isPastRecord) => {
        const hasAllOutput = end !== undefined && output.items >= end.outputItems;
        this.hasReachedEnd ||=
          wasCutShort && (difference ? isPastRecord : isUsedUp && hasAllOutput);
        if (difference || this.hasReachedEnd) stop({ category: "cancelled", error: "cancelled" });
      },
    });
  }

  open({ store }: JournaledRequest): CellJournal {
    for (const [key, json] of this.#summary.store) store.setJson(key, json);
    return this.#playback;
  }

  get difference(): Difference | undefined {
    return this.hasReachedEnd ? undefined : this.#playback.difference;
  }

  /** True also if the record has no ending, and so no digest. */
  get hasSameOutput(): boolean {
    const { end } = this.#summary;
    return !end || end.outputSha256 === this.#playback.output.sha256;
  }
}
