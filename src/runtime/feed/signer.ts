// Makes a reference's receipt as the run ends. It is the feed's first subscriber, so that the
// others, and the client, find the receipt already there.
import type { Receipt, Salts } from "../../backend/backend.js";
import { referenceDigest } from "../../backend/reference-digest.js";
import { cellLimitsIn } from "../../contract/limits.js";
import type { SignLine } from "../../evidence/chain.js";
import { VERSION } from "../../generated/build.js";
import { OutputDigest } from "../../journal/output-digest.js";
import { makeSalts, prefixOf, storeDigests } from "../../receipt/salts.js";
import { RECEIPT_VERSION, type Statement, statementOf } from "../../receipt/statement.js";
import { isProgram, referenceIn } from "../../seal/reference.js";
import type { AnnouncedRequest, Subscriber } from "./feed.js";

/** Neither may throw. They give nothing if the key is in another process, which does not answer. */
export interface Signing {
  signReceipt: (statement: Statement, salts: Salts) => Receipt | undefined;
  signLine: SignLine;
}

/** The digests of the files that a command took its tools from. */
export interface ToolFiles {
  toolsSha256?: string | undefined;
  mcpSha256?: string | undefined;
}

function namedAs(text: string) {
  const reference = referenceIn(text);
  const programName = isProgram(reference) ? reference.name : null;
  return { programName, digest: referenceDigest(text, reference) };
}

export class Signer {
  /** Also sign the runs whose clients did not ask, for the evidence. */
  readonly #signsEveryRun: boolean;
  readonly #sign: Signing["signReceipt"];
  readonly #toolFiles: ToolFiles;

  constructor({ signReceipt }: Signing, signsEveryRun: boolean, toolFiles: ToolFiles = {}) {
    this.#signsEveryRun = signsEveryRun;
    this.#sign = signReceipt;
    this.#toolFiles = toolFiles;
  }

  readonly subscriber: Subscriber = (request) => {
    const { mode, text, reference, wantsReceipt, terms, journal } = request;
    if (mode === "raw" || !(wantsReceipt || this.#signsEveryRun)) return undefined;
    const startTime = new Date().toISOString();
    const resumed = journal?.setup.mode === "resume" ? journal.resumes : undefined;
    const salts = makeSalts();
    const inputs = storeDigests(salts, storeOf(request));
    const output = new OutputDigest(prefixOf(salts.output));
    return {
      emitted: (item) => output.add(item),
      ended: (ending) => {
        const { attestation, approvers = [], deciders = [], confinement = null } = ending;
        if (!attestation) return;
        const predicate: Statement["predicate"] = {
          version: RECEIPT_VERSION,
          runId: (ending.runId ??= request.runId ?? crypto.randomUUID()),
          programName: isProgram(reference) ? reference.name : null,
          startTime,
          time: new Date().toISOString(),
          nonce: wantsReceipt?.nonce ?? null,
          attestation: { ...attestation },
          effects: ending.effects ?? null,
          confinement,
          approvers,
          deciders,
          grants: terms
            ? {
                tools: terms.tools.map(({ name }) => name.toWellFormed()),
                limits: cellLimitsIn(terms.limits),
                eval: terms.allowEval,
                globals: terms.globals,
              }
            : null,
          ...inputs,
          outputSha256: output.sha256,
          journalSha256: journal?.record?.sha256 ?? null,
          isResumed: resumed !== undefined,
          resumes: resumed
            ? { runId: resumed.runId, earlierPrograms: resumed.programs.map(namedAs) }
            : null,
          toolsSha256: this.#toolFiles.toolsSha256 ?? null,
          mcpSha256: this.#toolFiles.mcpSha256 ?? null,
          sealrunVersion: VERSION,
          nodeVersion: process.versions.node,
        };
        const receipt = this.#sign(statementOf(text, predicate, reference), salts);
        if (!receipt) return;
        Object.assign(request, { receipt, salts });
        if (wantsReceipt) Object.assign(ending, { receipt, salts });
      },
    };
  };
}

function storeOf({ store, inputJson }: AnnouncedRequest): Record<string, unknown> {
  const entries = store?.entries() ?? [];
  if (inputJson !== undefined) entries.push(["input", inputJson]);
  return Object.fromEntries(entries.map(([key, json]) => [key, JSON.parse(json)]));
}
