import type { CodexChoices } from "../../../codex/run.js";
import type { RunFlags } from "../../definitions/flags.js";
import { attestedCodexRun } from "../../running/attested-codex-run.js";

export default function (referencePath: string, flags: RunFlags & CodexChoices): Promise<number> {
  return attestedCodexRun(referencePath, flags);
}
