// Holds a host's receipt to all that its client knows. The client has no key, so the signature is
// left to whoever is shown the receipt.
import { isDeepStrictEqual } from "node:util";
import { messageOf } from "../contract/errors.js";
import { OutputDigest } from "../journal/output-digest.js";
import { ProtocolError } from "../protocol/errors.js";
import { readEnvelope, readStatement } from "../receipt/read.js";
import { subjectsOf } from "../receipt/statement.js";
import { storeDigests } from "../receipt/store-digests.js";
import type { Ending, Outcome } from "../session/backend.js";
import type { RemoteCell } from "./remote-cell.js";

/** Returns what the outcome gains. `storeJson` is given if no other cell can have changed the store. */
export function checkReceipt(
  told: unknown,
  outcome: Outcome,
  cell: RemoteCell | undefined,
  storeJson: string | undefined,
): Pick<Ending, "receipt" | "runId"> {
  // A cell that has closed is forgotten, though a termination may still be told its outcome.
  if (!cell) return {};
  if (!cell.wantsReceipt || outcome.state !== "ended" || !outcome.attestation) {
    if (told !== undefined) throw new ProtocolError("the receipt is out of place");
    if (cell.wantsReceipt) for (const item of outcome.output) cell.yielded.push(item);
    return {};
  }
  const { attestation, category, output } = outcome;
  if (told === undefined) {
    // This is how a host answers when the output does not fit a message. It signed another ending.
    if (category === "limit_exceeded" && output.length === 0) return {};
    throw new ProtocolError("the receipt is missing");
  }
  const { receipt, subject, predicate } = read(told);
  const digest = new OutputDigest();
  for (const item of cell.yielded.concat(output)) digest.add(item);
  const stated: Record<string, unknown> = { ...predicate, subject };
  const known = {
    subject: subjectsOf(cell.program, attestation),
    attestation,
    nonce: cell.wantsReceipt.nonce ?? null,
    // The answer to a termination can overtake output that was yielded before it.
    ...(!cell.isTerminated && { outputSha256: digest.sha256 }),
    ...(storeJson !== undefined && storeDigests(JSON.parse(storeJson))),
  };
  for (const [name, value] of Object.entries(known)) {
    if (isDeepStrictEqual(stated[name], value)) continue;
    throw new ProtocolError(`the receipt's ${name} is not that of this run`);
  }
  return { receipt, runId: predicate.runId };
}

function read(told: unknown) {
  try {
    const receipt = readEnvelope(told);
    const { subject, predicate } = readStatement(receipt);
    return { receipt, subject, predicate };
  } catch (error) {
    throw new ProtocolError(`the receipt is malformed: ${messageOf(error)}`);
  }
}
