import { createReadStream } from "node:fs";
import { buffer } from "node:stream/consumers";
import { isDeepStrictEqual } from "node:util";
import { messageOf } from "../../contract/errors.js";
import { JournalReader } from "../../journal/reader.js";
import { isSignedBy, readPublicKey } from "../../receipt/keys.js";
import { readEnvelope, readStatement } from "../../receipt/read.js";
import { subjectsOf } from "../../receipt/statement.js";
import { Exit, UsageError, warn } from "../exit.js";
import { readReferenceText } from "../input.js";

interface Flags {
  key: string;
  reference?: string;
  journal?: string;
}

/** A receipt lists the names of the run's tools, which one message of a client can hold. */
const MAX_RECEIPT_BYTES = 2 ** 27;

async function readBytes(path: string): Promise<Buffer> {
  try {
    return await buffer(createReadStream(path, { end: MAX_RECEIPT_BYTES }));
  } catch (error) {
    throw new UsageError(`cannot read ${path} (${messageOf(error)})`);
  }
}

function parseReceipt(bytes: Buffer) {
  if (bytes.length === 0) throw new Error("it is empty, as after a run that was killed");
  if (bytes.length > MAX_RECEIPT_BYTES) throw new Error("it is too long");
  return readEnvelope(JSON.parse(new TextDecoder().decode(bytes)));
}

/** A later resume adds lines, so the receipt's digest may be that of an earlier one. */
function checkJournal(journal: JournalReader, digest: string | null): void {
  if (digest === null) throw new Error("its run wrote no journal");
  let linesAfter = -Infinity;
  const { hasTornLine } = journal.summarize((_line, hash) => {
    linesAfter = hash === digest ? 0 : linesAfter + 1;
  });
  if (linesAfter < 0) throw new Error(`${journal.path} is not the whole journal of its run`);
  if (hasTornLine) linesAfter++;
  if (linesAfter > 0) warn(`the receipt does not cover the journal's last ${linesAfter} line(s)`);
}

export default async function (path: string, flags: Flags): Promise<number> {
  const key = readPublicKey(flags.key);
  const bytes = await readBytes(path);
  const reference =
    flags.reference === undefined ? undefined : await readReferenceText(flags.reference);
  using journal = flags.journal === undefined ? undefined : new JournalReader(flags.journal);
  let statement;
  try {
    const receipt = parseReceipt(bytes);
    if (!isSignedBy(receipt, key)) throw new Error("it was changed, or signed with another key");
    statement = readStatement(receipt);
    const { subject, predicate } = statement;
    const isOf = (text: string) =>
      isDeepStrictEqual(subject, subjectsOf(text, predicate.attestation));
    if (reference !== undefined && !isOf(reference)) throw new Error("it is of another reference");
    if (journal) checkJournal(journal, predicate.journalSha256);
  } catch (error) {
    warn(`the receipt ${path} is refused: ${messageOf(error)}`);
    return Exit.refused;
  }
  console.log(JSON.stringify(statement, null, 2));
  const { category } = statement.predicate.attestation;
  if (category === "completed") return Exit.completed;
  warn(`the receipt is genuine, but its run did not complete: it ended as ${category}`);
  return Exit.failed;
}
