import { readFileSync, statSync } from "node:fs";
import { addon } from "../../addon/addon.js";
import type { Settings } from "../../config/settings.js";
import { messageOf } from "../../contract/errors.js";
import { sha256 } from "../../plumbing/digest.js";
import { orElse } from "../../plumbing/or-else.js";
import type { Subscriber } from "../../runtime/feed/feed.js";
import { buildRuntime, type Supervisor, type Wiring } from "../../runtime/supervisor.js";
import type { ToolFlags } from "../definitions/flags.js";
import { UNCHECKED_APPROVALS, warn } from "../exit.js";

/** A pipe can be read only once, and a file that cannot be read is refused later. */
export function toolFilesOf({ tools, mcp }: ToolFlags): Wiring["toolFiles"] {
  const digestOf = (path = "") =>
    orElse(() => (statSync(path).isFile() ? sha256(readFileSync(path)) : undefined), undefined);
  return { toolsSha256: digestOf(tools), mcpSha256: digestOf(mcp) };
}

/** For a command that makes one run. The result also says if its evidence could not be written. */
export async function withRuntime<Result>(
  settings: Settings,
  flags: ToolFlags,
  run: (supervisor: Supervisor) => Promise<Result>,
): Promise<Result & { unrecorded?: unknown }> {
  const onEvidenceFailure = (error: Error) => warn(error.message);
  await using supervisor = buildRuntime(settings, {
    warn,
    onEvidenceFailure,
    toolFiles: toolFilesOf(flags),
  });
  return { ...(await run(supervisor)), unrecorded: supervisor.evidence?.finish() };
}

/** A reference's client learns only the category, so the cause goes to the operator. */
const warnOfCauses: Subscriber = ({ mode }) => ({
  ended: ({ category, cause }) => {
    if (mode !== "reference" || !cause) return;
    warn(`${category === "approval_refused" ? UNCHECKED_APPROVALS : "a run failed"}: ${cause}`);
  },
});

/** For a server on stdio, whose operator reads its stderr. */
export const SERVER_WIRING: Wiring = {
  subscriber: warnOfCauses,
  warn,
  onEvidenceFailure: (error) => warn(error.message),
};

/** The host still serves, so that its client is told the same cause for each raw cell. */
export function warnOfMissingAddon(): void {
  try {
    addon();
  } catch (error) {
    warn(`no cell can run, because ${messageOf(error)}`);
  }
}
