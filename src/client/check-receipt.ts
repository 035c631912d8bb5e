// Holds a host's receipt to all that its client knows. The client has no key, so the signature is
// left to whoever is shown the receipt.
import { isDeepStrictEqual } from "node:util";
import type { Ending, Outcome } from "../backend/backend.js";
import { messageOf } from "../contract/errors.js";
import { OutputDigest } from "../journal/output-digest.js";
import { ProtocolError } from "../protocol/errors.js";
import type { WireOutcome } from "../protocol/wire-outcome.js";
import { readEnvelope, readSalts, readStatement } from "../receipt/read.js";
import { prefixOf, storeDigests } from "../receipt/salts.js";
import { RECEIPT_VERSION, subjectsOf } from "../receipt/statement.js";
import type { RemoteCell } from "./remote-cell.js";

/** Returns what the outcome gains. `storeJson` is given if no other cell can have changed the store. */
export function checkReceipt(
  told: WireOutcome,
  outcome: Outcome,
  cell: RemoteCell | undefined,
  storeJson: string | undefined,
): Pick<Ending, "receipt" | "salts" | "runId"> {
  // A cell that has closed is forgotten, though a termination may still be told its outcome.
  if (!cell) return {};
  if (!cell.wantsReceipt || outcome.state !== "ended" || !outcome.attestation) {
    if (told.receipt !== undefined) throw new ProtocolError("the receipt is out of place");
    if (cell.wantsReceipt) for (const item of outcome.output) cell.yielded.push(item);
    return {};
  }
  const { attestation, category, output } = outcome;
  if (told.receipt === undefined) {
    // This is how a host answers when the output does not fit a message. It signed another ending.
    if (category === "limit_exceeded" && output.length === 0) return {};
    throw new ProtocolError("the receipt is missing");
  }
  const { receipt, salts, subject, predicate } = read(told);
  const digest = new OutputDigest(prefixOf(salts.output));
  for (const item of cell.yielded.concat(output)) digest.add(item);
  const stated: Record<string, unknown> = { ...predicate, subject };
  const known = {
    version: RECEIPT_VERSION,
    attestation,
    ...(category === "completed" && { effects: null }),
    subject: subjectsOf(cell.text, predicate),
    nonce: cell.wantsReceipt.nonce ?? null,
    // The answer to a termination can overtake output that was yielded before it.
    ...(!cell.isTerminated && { outputSha256: digest.sha256 }),
    ...(storeJson !== undefined && storeDigests(salts, JSON.parse(storeJson))),
  };
  for (const [name, value] of Object.entries(known)) {
    if (isDeepStrictEqual(stated[name], value)) continue;
    throw new ProtocolError(`the receipt's ${name} is not that of this run`);
  }
  return { receipt, salts, runId: predicate.runId };
}

function read(told: WireOutcome) {
  try {
    const receipt = readEnvelope(told.receipt);
    return { ...readStatement(receipt), receipt, salts: readSalts(told.salts) };
  } catch (error) {
    throw new ProtocolError(`the receipt is malformed: ${messageOf(error)}`);
  }
}
