import { closeSync, openSync, writeFileSync } from "node:fs";
import type { Settings } from "../config/settings.js";
import { messageOf } from "../contract/errors.js";
import type { Receipt } from "../session/backend.js";
import { checkEvidencePath } from "./evidence-file.js";
import { UsageError } from "./exit.js";
import type { RunFlags } from "./flags.js";

/** It is emptied as it is opened: a run that is killed must not leave an older receipt in the file. */
export class ReceiptFile implements Disposable {
  readonly #path: string;
  readonly #file: number;

  constructor(path: string, inputs: (string | undefined)[]) {
    checkEvidencePath(path, inputs, "a receipt");
    this.#path = path;
    try {
      this.#file = openSync(path, "w");
    } catch (error) {
      throw new UsageError(`cannot write a receipt to ${path} (${messageOf(error)})`);
    }
  }

  /** If that fails, the error holds the receipt, which cannot be made again. */
  write(receipt: Receipt): void {
    const line = JSON.stringify(receipt);
    try {
      writeFileSync(this.#file, `${line}\n`);
    } catch (cause) {
      const message = `the receipt was not written to ${this.#path} (${messageOf(cause)})`;
      throw new Error(`${message}\n${line}`, { cause });
    }
  }

  [Symbol.dispose](): void {
    closeSync(this.#file);
  }
}

/** Whether the run is to ask for a receipt: for its file, or else for its evidence line. */
export function wantsReceipt(
  flags: RunFlags & { host?: string },
  { signingKey }: Settings,
): boolean {
  if (flags.receipt !== undefined) {
    if (signingKey !== undefined || flags.host !== undefined) return true;
    throw new UsageError("--receipt needs --signing-key");
  }
  if (flags.attestation !== undefined) return signingKey !== undefined;
  if (flags.signingKey === undefined) return false;
  throw new UsageError("--signing-key needs --receipt or --attestation, to hold the receipt");
}
