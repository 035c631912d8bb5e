import { createRuntime } from "../../runtime/runtime.js";
import { attestedRun } from "../attested-run.js";
import type { RunFlags } from "../flags.js";
import { requireRoot } from "../settings.js";
import { importTools } from "../tools-module.js";

export default function (referencePath: string, flags: RunFlags): Promise<number> {
  return attestedRun(referencePath, flags, async (reference, settings, options) => {
    await using runtime = createRuntime({ ...settings, root: requireRoot(settings) });
    const tools = await importTools(flags.tools);
    const store = Object.fromEntries(flags.store ?? []);
    return await runtime.run(reference, { ...options, tools, store });
  });
}
