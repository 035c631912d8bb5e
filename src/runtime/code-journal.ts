import { SealrunError } from "../contract/errors.js";
import { JournalReader } from "../journal/reader.js";

/** Throws unless the journal records a `runCode` of this tenant. */
export function checkCodeJournal(journal: string, tenant: string | undefined): void {
  using reader = new JournalReader(journal);
  const { start } = reader.summarize();
  if (start.kind === "code" && start.tenant === tenant) return;
  const fault =
    start.kind === "code" ? "belongs to another tenant" : "is not a run of a model's code";
  throw new SealrunError("invalid_request", `${journal} ${fault}`);
}
