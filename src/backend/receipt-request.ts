import { SealrunError } from "../contract/errors.js";
import { isRecord, refuseUnknownOptions } from "../plumbing/schema.js";
import type { ReceiptRequest, SessionBackend } from "./backend.js";

export const NONCE = /^[!-~]{1,256}$/;
export const NONCE_RULE = "a nonce must be 1 to 256 characters of printable ASCII, with no spaces";

/** Checks a run's `receipt` option. It throws, before anything runs, if none can be given. */
export function receiptRequestOf(
  option: unknown,
  backend: SessionBackend,
): ReceiptRequest | undefined {
  if (option === undefined || option === false) return undefined;
  const asked = option === true ? {} : option;
  if (!isRecord(asked)) throw new TypeError('"receipt" must be true, or { nonce }');
  refuseUnknownOptions(asked, ["nonce"]);
  const { nonce } = asked;
  if (nonce !== undefined && (typeof nonce !== "string" || !NONCE.test(nonce))) {
    throw new TypeError(NONCE_RULE);
  }
  if (backend.mode === "raw") throw new TypeError("only a reference can have a receipt");
  if (backend.givesReceipts) return { nonce };
  const message = backend.isLocal
    ? 'a receipt needs the setting "signingKey"; nothing was run'
    : "the host offers no receipts to this client; nothing was sent";
  throw new SealrunError("unavailable", message);
}
