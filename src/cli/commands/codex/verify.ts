import { OperatorHome } from "../../../codex/config/operator-home.js";
import { requireOurHost } from "../../../codex/install/probe.js";
import { Toolchain, type ToolchainOptions } from "../../../codex/install/toolchain.js";
import { connectTarget, type TargetOptions } from "../../../codex/sandbox/redirect.js";
import { WritableRoots } from "../../../codex/sandbox/writable-roots.js";
import { Exit, say } from "../../exit.js";

export default async function (flags: ToolchainOptions & TargetOptions): Promise<number> {
  // The probe's turn runs no command here, so nothing is writable.
  const toolchain = new Toolchain(flags, new WritableRoots([]));
  const operator = new OperatorHome();
  await using target = await connectTarget(flags);
  const { codexVersion } = await requireOurHost({
    toolchain,
    operator,
    target,
    ignoresCache: true,
  });
  say(`Codex ${codexVersion} runs its programs on sealrun's host.`);
  if (target) {
    say(`Its commands run on ${target.url}.`);
    say(`${target.sandboxFault ?? "Bubblewrap enforces its sandbox there"}.`);
  }
  return Exit.completed;
}
