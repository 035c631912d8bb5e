// The launcher's part in receipts. It alone holds the key, and it adds what it knows of Codex.
import type { Settings } from "../config/settings.js";
import { messageOf } from "../contract/errors.js";
import { sha256 } from "../plumbing/digest.js";
import { readSigningKey, type Sign } from "../receipt/keys.js";
import { signWaitingStatements } from "./host/signing-desk.js";

const POLL_MS = 20;

interface Options {
  target?: string | undefined;
  warn(message: string): void;
}

export class LauncherSigner {
  readonly #sign: Sign;
  readonly #options: Options;

  /** Undefined without a key. A sandboxed command can read any file, unless it runs on a target. */
  static open({ signingKey }: Settings, options: Options): LauncherSigner | undefined {
    if (signingKey === undefined) return undefined;
    const mustBePipe = options.target === undefined;
    return new LauncherSigner(readSigningKey(signingKey, { mustBePipe }), options);
  }

  private constructor(sign: Sign, options: Options) {
    this.#sign = sign;
    this.#options = options;
  }

  /** Answers the host of that plan, until the result is disposed of. */
  serve(planDirectory: string, version: string, sandbox: string): Disposable {
    const { target } = this.#options;
    const codex = { version, sandbox, targetSha256: target === undefined ? null : sha256(target) };
    const sign: Sign = (statement) =>
      this.#sign({ ...statement, predicate: { ...statement.predicate, codex } });
    return setInterval(() => {
      try {
        signWaitingStatements(planDirectory, sign);
      } catch (error) {
        this.#options.warn(`a receipt could not be signed (${messageOf(error)})`);
      }
    }, POLL_MS);
  }
}
