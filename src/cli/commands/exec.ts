import { forSource } from "../../config/settings.js";
import { buildRuntime } from "../../runtime/supervisor.js";
import { BackedSession } from "../../session/session.js";
import { consoleRunOptions, printRaw } from "../console-run.js";
import { warn } from "../exit.js";
import type { RunFlags } from "../flags.js";
import { readSource, readStore } from "../input.js";
import { settingsFrom } from "../settings.js";
import { openTools } from "../tools-module.js";

export default async function (file: string, flags: RunFlags): Promise<number> {
  const settings = await settingsFrom(flags);
  const source = await readSource(file, settings.limits.sourceBytes);
  const store = await readStore(flags, file, settings.limits.storeBytes);
  await using opened = await openTools(flags);
  await using supervisor = buildRuntime(forSource(settings), { warn });
  const backend = supervisor.openSession("draft", { store });
  const session = new BackedSession(backend, opened.tools);
  const result = await session.run(source, {
    ...consoleRunOptions(flags.json),
    journal: flags.journal,
  });
  return printRaw(result, flags.json);
}
