// The operator's side of a root. It takes the very route that a run takes, with the operator's own
// file rights, and explains a refusal in full.
import type { Settings } from "../config/settings.js";
import { SealrunError } from "../contract/errors.js";
import { authenticate, type Expectation } from "../seal/authenticate.js";
import { filesOf, isProgram, type Reference } from "../seal/reference.js";
import { Root } from "../seal/root.js";
import { explain, PROGRAM_FIXES } from "./explain.js";

export class SourceRoot extends Root {
  readonly settings: Settings & { root: string };

  constructor({ root, ...settings }: Settings) {
    if (root === undefined) throw new SealrunError("invalid_settings", "a root is required");
    super(root);
    this.settings = { ...settings, root };
  }

  /** Gives the file's status and digest, or else its refusal. */
  check(expected: Expectation, fixes?: typeof PROGRAM_FIXES) {
    const { policy, limits } = this.settings;
    const rules = { root: this.descriptor, policy, sourceBytes: limits.sourceBytes };
    const result = authenticate(expected, rules);
    if ("check" in result) {
      return new SealrunError(result.category, explain(result, expected, this.settings, fixes));
    }
    result[Symbol.dispose]();
    return { status: result.status, sha256: result.sha256 };
  }

  *faultsOf(reference: Reference): Generator<SealrunError> {
    for (const file of filesOf(reference)) {
      const result = this.check(file, isProgram(reference) ? PROGRAM_FIXES : undefined);
      if (result instanceof SealrunError) yield result;
    }
  }
}
