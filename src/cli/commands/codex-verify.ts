import { OperatorHome } from "../../codex/operator-home.js";
import { requireOurHost } from "../../codex/probe.js";
import { Toolchain, type ToolchainOptions } from "../../codex/toolchain.js";
import { WritableRoots } from "../../codex/writable-roots.js";
import { Exit } from "../exit.js";

export default async function (flags: ToolchainOptions): Promise<number> {
  // The probe's turn runs no command, so nothing is writable.
  const toolchain = new Toolchain(flags, new WritableRoots([]));
  const operator = new OperatorHome();
  const { codexVersion } = await requireOurHost({
    toolchain,
    operator,
    overrides: [],
    ignoresCache: true,
  });
  console.log(`Codex ${codexVersion} runs its programs on sealrun's host.`);
  return Exit.completed;
}
