import type { Settings } from "../config/settings.js";
import { buildRuntime, type Supervisor } from "../runtime/supervisor.js";
import { warn } from "./exit.js";

/** For a command that makes one run. The result also says if its evidence could not be written. */
export async function withRuntime<Result>(
  settings: Settings,
  run: (supervisor: Supervisor) => Promise<Result>,
): Promise<Result & { unrecorded?: unknown }> {
  const onEvidenceFailure = (error: Error) => warn(error.message);
  await using supervisor = buildRuntime(settings, { warn, onEvidenceFailure });
  return { ...(await run(supervisor)), unrecorded: supervisor.evidence?.finish() };
}
