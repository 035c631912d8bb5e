import { Supervisor } from "../../runtime/supervisor.js";
import { BackedSession } from "../../session/session.js";
import { consoleRunOptions, printRaw } from "../console-run.js";
import type { RunFlags } from "../flags.js";
import { readSource, readStore } from "../input.js";
import { settingsFrom } from "../settings.js";
import { openTools } from "../tools-module.js";

export default async function (file: string, flags: RunFlags): Promise<number> {
  const settings = await settingsFrom(flags);
  const source = await readSource(file, settings.limits.sourceBytes);
  const store = await readStore(flags, file, settings.limits.storeBytes);
  await using opened = await openTools(flags);
  await using supervisor = new Supervisor({ ...settings, signingKey: undefined });
  // A program being written should meet the rules that it will meet once it is pinned.
  const backend = supervisor.openSession("raw", {
    store,
    runsDrafts: true,
    allowEval: settings.allowEval,
  });
  const session = new BackedSession(backend, opened.tools);
  const result = await session.run(source, {
    ...consoleRunOptions(flags.json),
    journal: flags.journal,
  });
  return printRaw(result, flags.json);
}
