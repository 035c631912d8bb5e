import type { CodexChoices } from "../../codex/run.js";
import { attestedCodexRun } from "../attested-codex-run.js";
import type { RunFlags } from "../flags.js";

export default function (referencePath: string, flags: RunFlags & CodexChoices): Promise<number> {
  return attestedCodexRun(referencePath, flags);
}
