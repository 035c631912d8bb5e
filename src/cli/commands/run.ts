import { readCertificates, readKeyPair, readTokenFile } from "../../config/credential-files.js";
import { flagOf } from "../../config/table.js";
import { SealrunError } from "../../contract/errors.js";
import { attestUnparsed } from "../../seal/attestation.js";
import { type AttestedResult, type ReferenceSession, UserSession } from "../../session/session.js";
import { type RunFlags } from "../definitions/flags.js";
import { UsageError, warn } from "../exit.js";
import { requireRoot } from "../inputs/settings.js";
import { openTools } from "../inputs/tools-module.js";
import { attestedRun } from "../running/attested-run.js";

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
  "evidence",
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

/** The client's own record of what it asked a host for, and of what the host attested. */
async function withOwnEvidence(path: string, text: string, run: () => Promise<AttestedResult>) {
  const { EvidenceLog } = await import("../../evidence/evidence-log.js");
  const log = new EvidenceLog(path, { onEvidenceFailure: (error) => warn(error.message) });
  const runId = crypto.randomUUID();
  if (!log.recordStart({ runId, text })) {
    throw new SealrunError("unavailable", "no program can run until its evidence can be written");
  }
  const result = await run().catch((error: unknown) => {
    const isUnknown = Object(error).code === "outcome_unknown";
    log.record({
      runId,
      text,
      attestation: isUnknown ? null : attestUnparsed(text, "unavailable"),
    });
    throw error;
  });
  log.record({ ...result, runId, text });
  return { ...result, unrecorded: log.finish() };
}

export default function (referencePath: string, flags: Flags): Promise<number> {
  checkFlags(flags);
  return attestedRun(referencePath, flags, async (reference, settings, { store, ...options }) => {
    async function runIn(session: ReferenceSession) {
      await using opened = await openTools(flags, options.signal).catch((error: unknown) => {
        // Interrupted while the servers start: the session attests the cancellation.
        if (options.signal.aborted) return undefined;
        throw error;
      });
      return await session.run(reference, {
        ...options,
        tools: opened?.tools,
        journal: flags.journal,
      });
    }
    if (flags.host !== undefined) {
      await using host = await connectTo(flags.host, flags);
      const run = () => runIn(host.openSession({ store }));
      if (flags.evidence === undefined) return await run();
      return await withOwnEvidence(flags.evidence, reference, run);
    }
    requireRoot(settings);
    const { withRuntime } = await import("../running/local-runtime.js");
    return withRuntime(settings, flags, (supervisor) =>
      runIn(new UserSession(supervisor.openSession("reference", { store }), {})),
    );
  });
}
