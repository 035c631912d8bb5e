import { type CodexChoices, runUnderCodex } from "../../codex/run.js";
import { consoleRunOptions, printRaw } from "../console-run.js";
import { warn } from "../exit.js";
import type { RunFlags } from "../flags.js";
import { readSource, readStore } from "../input.js";
import { settingsFrom } from "../settings.js";
import { terminalApproval } from "../terminal-approval.js";

export default async function (file: string, flags: RunFlags & CodexChoices): Promise<number> {
  const settings = await settingsFrom(flags);
  const source = await readSource(file, settings.limits.sourceBytes);
  const result = await runUnderCodex("raw", source, {
    ...flags,
    ...consoleRunOptions(flags.json),
    settings,
    store: await readStore(flags, file, settings.limits.storeBytes),
    approve: terminalApproval(),
    warn,
  });
  return printRaw(result, flags.json);
}
