import type { ToolchainOptions } from "../../../codex/install/toolchain.js";
import { launch } from "../../../codex/launch.js";
import { isProgram, parseReference } from "../../../seal/reference.js";
import type { SettingsFlags } from "../../definitions/flags.js";
import { UsageError, warn } from "../../exit.js";
import { readReferenceText } from "../../inputs/files.js";
import { requireRoot, settingsFrom } from "../../inputs/settings.js";

interface Flags extends SettingsFlags, ToolchainOptions {
  pin?: [name: string, path: string][];
  repeatable?: string[];
}

export default async function (args: string[], flags: Flags): Promise<number> {
  const { pin: entries = [], repeatable = [] } = flags;
  const settings = await settingsFrom(flags);
  const names = new Set(entries.map(([name]) => name));
  if (names.size < entries.length) throw new UsageError("two pins have the same name");
  const stray = repeatable.find((name) => !names.has(name));
  if (stray !== undefined) throw new UsageError(`--repeatable ${stray} names no pin`);
  if (names.size > 0) requireRoot(settings);
  else if (flags.signingKey !== undefined) throw new UsageError("--signing-key needs --pin");
  const references = entries.map(([, path]) => path);

  const pins = [];
  for (const [name, path] of entries) {
    const text = await readReferenceText(path);
    const reference = parseReference(text, settings.limits.sourceBytes);
    const program = isProgram(reference) ? reference : undefined;
    if (!program && settings.policy.approvers !== undefined) {
      throw new UsageError(
        `the pin ${name} is a source reference; with approvers, only approved programs run`,
      );
    }
    if (program && program.grants.sandbox !== "any") {
      const { sandbox = "read-only" } = program.grants;
      throw new UsageError(
        `the pin ${name} is held to the ${sandbox} sandbox, but a launched Codex can change its mode; ` +
          `use "codex run", or build it with the sandbox grant "any"`,
      );
    }
    const { description, input } = program ?? {};
    pins.push({ name, text, description, input, isRepeatable: repeatable.includes(name) });
  }
  return launch(args, { ...flags, settings, references, pins, warn });
}
