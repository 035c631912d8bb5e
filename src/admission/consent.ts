// The calls that need a person: which they are, who may decide them, and what that person signs.
import type { Decider } from "../backend/backend.js";
import { messageOf } from "../contract/errors.js";
import { sha256 } from "../plumbing/digest.js";
import type { Policy } from "../seal/authenticate.js";
import type { Grants } from "../seal/program.js";
import { stateOfKeyFiles } from "./key-files.js";
import { checkSignature, type KeyFiles, type Signed } from "./ssh-signature.js";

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

/** The tools whose every call needs a person. Another program cannot take one off the run's list. */
export function confirmedTools(grants: Grants | undefined, recorded: string[] = []) {
  const names = [...new Set([...recorded, ...(grants?.confirm ?? [])])];
  return names.length > 0 ? names : undefined;
}

/** Why nobody could give the consent that a run needs, as a sentence for the operator. */
export function findConsentFault(policy: Policy, [first]: string[] = [], canPause?: boolean) {
  if (first === undefined) return undefined;
  const need = `its calls of ${JSON.stringify(first)} need a person`;
  if (!canPause) return `${need}, so it needs a journal in which to wait`;
  const files = deciderFiles(policy);
  try {
    if (files) stateOfKeyFiles(files);
    return undefined;
  } catch (error) {
    return `${need}, but sealrun ${messageOf(error)}`;
  }
}

export function signedDecision(call: CallToDecide, { answer, by }: Omit<Decision, "signature">) {
  const { programDigest, runId, id, attempt, tool, inputJson = "" } = call;
  const fields = [programDigest, runId, id, attempt, tool, sha256(inputJson), answer, by];
  const text = `sealrun-decision-v1\n${JSON.stringify(fields)}\n`;
  return { namespace: "sealrun-decision", text } satisfies Signed;
}

/**
 * A valid no outranks any yes. One that is not valid may be a decider's slip, or be older than their
 * new key, so only a yes that was signed after it counts. Rejects if this machine can check nothing.
 */
export async function judgeDecisions(call: CallToDecide, decisions: Decision[], files: KeyFiles) {
  const valid: Partial<Record<Decision["answer"], Decider>> = {};
  const faults: string[] = [];
  for (const decision of decisions) {
    const { by, answer } = decision;
    stateOfKeyFiles(files);
    const verdict = await checkSignature(decision, signedDecision(call, decision), files);
    if ("fingerprint" in verdict) {
      valid[answer] ??= { callId: call.id, answer, by, fingerprint: verdict.fingerprint };
      continue;
    }
    const whose = `the decision of call ${call.id} by ${JSON.stringify(by)}`;
    const overtaken = answer === "no" && valid.yes && ". It is a no, so the call needs a later yes";
    faults.push(`${whose} does not count: ${verdict.fault}${overtaken || ""}`);
    if (overtaken) delete valid.yes;
  }
  return { decider: valid.no ?? valid.yes, faults };
}
