import { readCertificates, readKeyPair } from "../../config/pem-files.js";
import { readTokenFile } from "../../config/token-file.js";
import { attestedRun } from "../attested-run.js";
import { UsageError } from "../exit.js";
import { flagOf, type RunFlags } from "../flags.js";
import { runtimeOptions } from "../settings.js";
import { openTools } from "../tools-module.js";

interface Flags extends RunFlags {
  host?: string;
}

const CREDENTIAL_FLAGS = ["tokenFile", "tlsCa", "tlsCert", "tlsKey"];
/** Every other flag is a setting, and a host has its own. */
const REMOTE_FLAGS = new Set([
  "host",
  ...CREDENTIAL_FLAGS,
  "json",
  "attestation",
  "receipt",
  "store",
  "input",
  "tools",
  "mcp",
  "allowTool",
]);

function checkFlags(flags: Flags): void {
  const isRemote = flags.host !== undefined;
  const stray = Object.keys(flags).find((name) =>
    isRemote ? !REMOTE_FLAGS.has(name) : CREDENTIAL_FLAGS.includes(name),
  );
  if (stray === undefined) return;
  const fault = isRemote
    ? `cannot be used with --host: set ${stray === "journal" ? "--journal-dir" : "it"} where the host is started`
    : "needs --host";
  throw new UsageError(`${flagOf(stray)} ${fault}`);
}

async function connectTo(url: string, { tokenFile, tlsCa, tlsCert, tlsKey }: Flags) {
  const { connect } = await import("../../client/index.js");
  const identity = readKeyPair(tlsCert, tlsKey);
  const ca = tlsCa === undefined ? undefined : readCertificates(tlsCa);
  return connect(url, {
    token: tokenFile && readTokenFile(tokenFile),
    tls: ca || identity ? { ca, ...identity } : undefined,
  });
}

export default function (referencePath: string, flags: Flags): Promise<number> {
  checkFlags(flags);
  return attestedRun(referencePath, flags, async (reference, settings, options) => {
    await using runner =
      flags.host === undefined
        ? (await import("../../runtime/runtime.js")).createRuntime(runtimeOptions(settings))
        : await connectTo(flags.host, flags);
    await using opened = await openTools(flags, options.signal).catch((error: unknown) => {
      // Interrupted while the servers start: the runner attests the cancellation.
      if (options.signal.aborted) return undefined;
      throw error;
    });
    return await runner.run(reference, {
      ...options,
      tools: opened?.tools,
      journal: flags.journal,
    });
  });
}
