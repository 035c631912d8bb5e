// The calls that need a person: which they are, who may decide them, and what that person signs.
import type { Decider } from "../backend/backend.js";
import { sha256 } from "../plumbing/digest.js";
import type { Policy } from "../seal/authenticate.js";
import type { Grants } from "../seal/program.js";
import { stateOfKeyFiles } from "./key-files.js";
import { checkSignature, type KeyFiles, type Signed } from "./ssh-signature.js";

export interface ConsentTerms {
  /** The tools whose every call needs a person. */
  confirm?: string[] | undefined;
  /** Whether only a listed key can decide them. Otherwise a library's `approve` does. */
  needsSignatures?: boolean | undefined;
}

export interface Decision extends Pick<Decider, "by" | "answer"> {
  signature: string;
}

/** All that a decision is about. */
export interface CallToDecide {
  programDigest: string;
  /** That of the journal's first run. */
  runId: string;
  id: number;
  /** How many decisions the call has used up, so that one yes cannot make it twice. */
  attempt: number;
  tool: string;
  inputJson?: string | undefined;
}

export function deciderFiles({ approvers, deciders = approvers, revoked }: Policy) {
  return deciders === undefined ? undefined : ({ approvers: deciders, revoked } satisfies KeyFiles);
}

/** What a run once needed it always needs, so neither another program nor another policy lifts it. */
export function consentOf(
  grants: Grants | undefined,
  recorded: ConsentTerms | undefined,
  policy: Policy,
): ConsentTerms {
  const confirm = [...new Set([...(recorded?.confirm ?? []), ...(grants?.confirm ?? [])])];
  if (confirm.length === 0) return {};
  const needsSignatures = recorded?.needsSignatures === true || deciderFiles(policy) !== undefined;
  return { confirm, needsSignatures };
}

/** Why nobody could give the consent that a run needs, as a sentence for the operator. */
export function findConsentFault(
  { confirm = [], needsSignatures }: ConsentTerms,
  canPause: boolean | undefined,
  policy: Policy,
): string | undefined {
  const need = `its calls of ${JSON.stringify(confirm[0])} need a person`;
  if (confirm.length > 0 && !canPause) return `${need}, so it needs a journal in which to wait`;
  if (!needsSignatures || deciderFiles(policy)) return undefined;
  return `${need} whose key is listed, so it needs "deciders" or "approvers" again`;
}

export function signedDecision(call: CallToDecide, { answer, by }: Omit<Decision, "signature">) {
  const { programDigest, runId, id, attempt, tool, inputJson = "" } = call;
  const fields = [programDigest, runId, id, attempt, tool, sha256(inputJson), answer, by];
  const text = `sealrun-decision-v1\n${JSON.stringify(fields)}\n`;
  return { namespace: "sealrun-decision", text } satisfies Signed;
}

/** A valid no outranks any yes. Rejects if this machine can check none of them. */
export async function judgeDecisions(call: CallToDecide, decisions: Decision[], files: KeyFiles) {
  const valid: Decider[] = [];
  const faults: string[] = [];
  for (const decision of decisions) {
    const { by, answer } = decision;
    stateOfKeyFiles(files);
    const verdict = await checkSignature(decision, signedDecision(call, decision), files);
    if ("fault" in verdict) {
      const whose = `the decision of call ${call.id} by ${JSON.stringify(by)}`;
      faults.push(`${whose} does not count: ${verdict.fault}`);
    } else valid.push({ callId: call.id, answer, by, fingerprint: verdict.fingerprint });
  }
  return { decider: valid.find(({ answer }) => answer === "no") ?? valid[0], faults };
}
