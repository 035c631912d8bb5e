import { readTokenFile } from "../../config/token-file.js";
import { attestedRun } from "../attested-run.js";
import { UsageError } from "../exit.js";
import type { RunFlags } from "../flags.js";
import { requireRoot } from "../settings.js";
import { openTools } from "../tools-module.js";

interface Flags extends RunFlags {
  host?: string;
}

/** Every other flag is a setting, and a host has its own. */
const REMOTE_FLAGS = new Set([
  "host",
  "tokenFile",
  "json",
  "attestation",
  "store",
  "tools",
  "mcp",
  "allowTool",
]);

function checkFlags(flags: Flags): void {
  if (flags.host === undefined) {
    if (flags.tokenFile !== undefined) throw new UsageError("--token-file needs --host");
    return;
  }
  const setting = Object.keys(flags).find((name) => !REMOTE_FLAGS.has(name));
  if (setting === undefined) return;
  const flag = setting.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
  throw new UsageError(`--${flag} cannot be used with --host: set it where the host is started`);
}

async function connectTo(url: string, tokenFile: string | undefined) {
  const { connect } = await import("../../client/index.js");
  return connect(url, { token: tokenFile && readTokenFile(tokenFile) });
}

export default function (referencePath: string, flags: Flags): Promise<number> {
  checkFlags(flags);
  return attestedRun(referencePath, flags, async (reference, settings, options) => {
    await using runner =
      flags.host === undefined
        ? (await import("../../runtime/runtime.js")).createRuntime({
            ...settings,
            root: requireRoot(settings),
          })
        : await connectTo(flags.host, flags.tokenFile);
    await using opened = await openTools(flags, options.signal).catch((error: unknown) => {
      // Interrupted while the servers start: the runner attests the cancellation.
      if (options.signal.aborted) return undefined;
      throw error;
    });
    const store = Object.fromEntries(flags.store ?? []);
    return await runner.run(reference, { ...options, tools: opened?.tools, store });
  });
}
