import { closeSync, constants, openSync } from "node:fs";
import { messageOf, SealrunError } from "../contract/errors.js";

/** The directory that references are resolved beneath. It is opened once, and never by name again. */
export class Root implements Disposable {
  readonly descriptor: number;

  constructor(path: string) {
    try {
      this.descriptor = openSync(path, constants.O_RDONLY | constants.O_DIRECTORY);
    } catch (cause) {
      const message = `the root is not a readable directory (${messageOf(cause)})`;
      throw new SealrunError("invalid_settings", message, { cause });
    }
  }

  [Symbol.dispose](): void {
    closeSync(this.descriptor);
  }
}
