import { forSource } from "../../config/settings.js";
import { buildRuntime } from "../../runtime/supervisor.js";
import { UserSession } from "../../session/session.js";
import type { RunFlags } from "../definitions/flags.js";
import { warn } from "../exit.js";
import { readSource, readStore } from "../inputs/files.js";
import { settingsFrom } from "../inputs/settings.js";
import { openTools } from "../inputs/tools-module.js";
import { consoleRunOptions, printRaw } from "../running/console-run.js";

export default async function (file: string, flags: RunFlags): Promise<number> {
  const settings = await settingsFrom(flags);
  const source = await readSource(file, settings.limits.sourceBytes);
  const store = await readStore(flags, file, settings.limits.storeBytes);
  await using opened = await openTools(flags);
  await using supervisor = buildRuntime(forSource(settings), { warn });
  const backend = supervisor.openSession("draft", { store });
  const session = new UserSession(backend, opened.tools);
  const result = await session.run(source, {
    ...consoleRunOptions(flags.json),
    journal: flags.journal,
  });
  return printRaw(result, flags.json);
}
