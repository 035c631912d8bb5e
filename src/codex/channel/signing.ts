// The launcher's part in receipts and evidence. It alone holds the key, and it adds what it knows of Codex.
import type { Receipt } from "../../backend/backend.js";
import type { Settings } from "../../config/settings.js";
import { messageOf } from "../../contract/errors.js";
import { payloadOf, readSigningKey } from "../../receipt/keys.js";
import { saltedDigest } from "../../receipt/salts.js";
import { statementOf } from "../../receipt/statement.js";
import { signWhatWaits } from "./receipt-exchange.js";

const POLL_MS = 20;

/** Undefined without a key. A sandboxed command can read any file, unless it runs on a target. */
export function openSigner(
  { signingKey }: Settings,
  { target, warn }: { target?: string | undefined; warn: (message: string) => void },
) {
  if (signingKey === undefined) return undefined;
  const { signReceipt: sign, signLine } = readSigningKey(signingKey, {
    mustBePipe: target === undefined,
  });
  return {
    signLine,
    /** Answers the host of that plan, until the result is disposed of. */
    serve: (planDirectory: string, version: string, sandbox: string): Disposable =>
      setInterval(() => {
        try {
          signWhatWaits(planDirectory, {
            signLine,
            signReceipt(statement, salts) {
              const targetSha256 = target === undefined ? null : saltedDigest(salts.target, target);
              const codex = { version, sandbox, targetSha256 };
              return sign({ ...statement, predicate: { ...statement.predicate, codex } });
            },
          });
        } catch (error) {
          warn(`a record could not be signed (${messageOf(error)})`);
        }
      }, POLL_MS),
    /** Signs again, since the loss of a target can show after the run has ended. */
    withUnknownEffects: (text: string, receipt: Receipt): Receipt =>
      sign(statementOf(text, { ...payloadOf(receipt).predicate, effects: "unknown" })),
  };
}
