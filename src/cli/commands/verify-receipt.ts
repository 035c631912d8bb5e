import { isDeepStrictEqual } from "node:util";
import { messageOf } from "../../contract/errors.js";
import type { JournalReader } from "../../journal/reader.js";
import { isSignedBy, readKey } from "../../receipt/keys.js";
import { readEnvelope, readStatement } from "../../receipt/read.js";
import { subjectsOf } from "../../receipt/statement.js";
import type { SettingsFlags } from "../definitions/flags.js";
import { Exit, warn } from "../exit.js";
import { readBytes, readReferenceText } from "../inputs/files.js";
import { journalsOf, settingsFrom } from "../inputs/settings.js";

interface Flags extends SettingsFlags {
  key: string;
  reference?: string;
}

/** A receipt lists the names of the run's tools, which one message of a client can hold. */
const MAX_RECEIPT_BYTES = 2 ** 27;

function parseReceipt(bytes: Buffer) {
  if (bytes.length === 0) throw new Error("it is empty, as after a run that was killed");
  if (bytes.length > MAX_RECEIPT_BYTES) throw new Error("it is too long");
  return readEnvelope(JSON.parse(new TextDecoder().decode(bytes)));
}

/** A later resume adds lines, but a run that completed cannot be resumed. */
function checkJournal(journal: JournalReader, digest: string | null, category: string): void {
  if (digest === null) throw new Error("its run wrote no journal");
  let linesAfter = -Infinity;
  const { hasTornLine } = journal.summarize((_line, _before, hash) => {
    linesAfter = hash === digest ? 0 : linesAfter + 1;
  });
  if (linesAfter < 0) throw new Error(`${journal.name} is not the whole journal of its run`);
  if (hasTornLine) linesAfter++;
  if (linesAfter === 0) return;
  if (category === "completed") throw new Error(`${journal.name} goes on after the end of its run`);
  warn(`the receipt does not cover the journal's last ${linesAfter} line(s)`);
}

export default async function (path: string, flags: Flags): Promise<number> {
  const key = readKey(flags.key, "public");
  const bytes = await readBytes(path, MAX_RECEIPT_BYTES);
  const reference =
    flags.reference === undefined ? undefined : await readReferenceText(flags.reference);
  const { journal: name, ...others } = flags;
  const journals = await journalsOf(await settingsFrom(others));
  using journal = name === undefined ? undefined : await journals.read(name);
  let statement;
  try {
    const receipt = parseReceipt(bytes);
    if (!isSignedBy(receipt, key)) throw new Error("it was changed, or signed with another key");
    statement = readStatement(receipt);
    const { subject, predicate } = statement;
    if (reference !== undefined && !isDeepStrictEqual(subject, subjectsOf(reference, predicate))) {
      throw new Error("it is of another reference");
    }
    if (journal) checkJournal(journal, predicate.journalSha256, predicate.attestation.category);
  } catch (error) {
    warn(`the receipt ${path} is refused: ${messageOf(error)}`);
    return Exit.refused;
  }
  console.log(JSON.stringify(statement, null, 2));
  const { attestation, effects } = statement.predicate;
  if (attestation.category === "completed" && !effects) return Exit.completed;
  const doubt = effects ? ", and may have left something half done" : "";
  warn(`the receipt is genuine, but its run ended as ${attestation.category}${doubt}`);
  return Exit.failed;
}
