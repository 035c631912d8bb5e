// Whether enough of the host's approvers have signed a program. Both of the operator's files are
// read for every request, so an edit takes effect at once.
import type { Approver } from "../backend/backend.js";
import type { Approval } from "../contract/approval.js";
import { messageOf } from "../contract/errors.js";
import { sha256 } from "../plumbing/digest.js";
import { Turns } from "../plumbing/turns.js";
import type { Policy } from "../seal/authenticate.js";
import { type Program, programDigest } from "../seal/program.js";
import { stateOfKeyFiles } from "./key-files.js";
import {
  checkSignature,
  type KeyFiles,
  requireWorkingKeygen,
  signedApproval,
  type Verdict,
} from "./ssh-signature.js";

/** A check takes 11 to 22 ms. Keys in `allowed_signers` can expire, so a verdict must not last. */
const REMEMBER_MS = 60_000;
const MOST_REMEMBERED = 4096;

type ApprovalPolicy = KeyFiles & Pick<Policy, "approvalsNeeded">;

interface Review {
  isApproved: boolean;
  /** No two of them share a name or a key. */
  approvers: Approver[];
  /** Why an approval does not count, in words for the operator. They quote the program. */
  faults: string[];
  /** How many approvals it lacks, as a sentence. */
  shortfall?: string;
  /** Why this machine could check none of them. It quotes nothing of the program. */
  cause?: string;
}

/** Rejects, with the cause, if no program could be approved here. */
export async function requireUsableApprovers(files: KeyFiles): Promise<void> {
  stateOfKeyFiles(files);
  await requireWorkingKeygen(files.revoked);
}

export class ApprovalChecker {
  readonly #policy: ApprovalPolicy;
  readonly #remembered = new Map<string, { verdict: Verdict; since: number }>();
  /** One ssh-keygen runs at a time, whatever clients send. */
  readonly #turns = new Turns(1);

  constructor(policy: ApprovalPolicy) {
    this.#policy = policy;
  }

  /** Never rejects. If anything cannot be checked, the program is not approved. */
  async review(program: Program, signal?: AbortSignal): Promise<Review> {
    try {
      return this.#count(await this.#judge(program, signal));
    } catch (error) {
      return { isApproved: false, approvers: [], faults: [], cause: messageOf(error) };
    }
  }

  #count(verdicts: [Approval, Verdict][]): Review {
    const valid: Approver[] = [];
    const faults: string[] = [];
    const blame = (by: string, fault: string) =>
      faults.push(`the approval by ${JSON.stringify(by)} does not count: ${fault}`);
    for (const [{ by, expires }, verdict] of verdicts) {
      if ("fault" in verdict) blame(by, verdict.fault);
      else if (expires && Date.parse(expires) <= Date.now()) blame(by, `it expired at ${expires}`);
      else valid.push({ by, fingerprint: verdict.fingerprint });
    }
    const approvers = mostDistinct(valid);
    const spare = valid.filter((approver) => !approvers.includes(approver));
    for (const { by } of spare) blame(by, "another approval has the same name or key");
    const { approvalsNeeded = 1 } = this.#policy;
    if (approvers.length >= approvalsNeeded) return { isApproved: true, approvers, faults };
    const shortfall = `it has ${approvers.length} of the ${approvalsNeeded} valid approvals that it needs`;
    return { isApproved: false, approvers, faults, shortfall };
  }

  /** Every verdict is of one state of the files, which still holds when the last is in. */
  async #judge(program: Program, signal?: AbortSignal): Promise<[Approval, Verdict][]> {
    const digest = programDigest(program);
    for (let attempt = 0; attempt < 2; attempt++) {
      const files = stateOfKeyFiles(this.#policy);
      const verdicts: [Approval, Verdict][] = [];
      let hasWaited = false;
      for (const approval of program.approvals ?? []) {
        const signed = signedApproval(digest, approval.expires);
        // All that a verdict depends on. With less, one program's signature would pass for another.
        const key = sha256(JSON.stringify([signed, approval.by, approval.signature, files]));
        let verdict = this.#recall(key);
        hasWaited ||= !verdict;
        using _turn = verdict ? undefined : await this.#turns.take(signal);
        // An earlier turn may have checked the same approval.
        verdict ??= this.#recall(key);
        if (!verdict) {
          signal?.throwIfAborted();
          const since = Date.now();
          verdict = await checkSignature(approval, signed, this.#policy, signal);
          // ssh-keygen reads the files for itself, and may have seen an edit half made.
          if (files === stateOfKeyFiles(this.#policy)) this.#remember(key, verdict, since);
        }
        verdicts.push([approval, verdict]);
      }
      if (!hasWaited || files === stateOfKeyFiles(this.#policy)) return verdicts;
    }
    throw new Error("a file of keys kept changing while it was read");
  }

  #remember(key: string, verdict: Verdict, since: number): void {
    this.#remembered.delete(key);
    const [oldest] = this.#remembered.size < MOST_REMEMBERED ? [] : this.#remembered.keys();
    if (oldest) this.#remembered.delete(oldest);
    this.#remembered.set(key, { verdict, since });
  }

  /** By the clock that keys expire by, which also counts the time that a machine is suspended. */
  #recall(key: string): Verdict | undefined {
    const { verdict, since = -Infinity } = this.#remembered.get(key) ?? {};
    const age = Date.now() - since;
    return age >= 0 && age < REMEMBER_MS ? verdict : undefined;
  }
}

/** The largest set with no name or key twice. Taking the first of each could miss a larger one. */
function mostDistinct(approvers: Approver[]): Approver[] {
  const byKey = new Map<string, Approver>();
  const seat = (name: string, triedKeys: Set<string>): boolean =>
    approvers.some((approver) => {
      const { by, fingerprint } = approver;
      if (by !== name || triedKeys.has(fingerprint)) return false;
      const holder = byKey.get(fingerprint);
      triedKeys.add(fingerprint);
      if (holder && !seat(holder.by, triedKeys)) return false;
      byKey.set(fingerprint, approver);
      return true;
    });
  for (const name of new Set(approvers.map(({ by }) => by))) seat(name, new Set());
  return approvers.filter((approver) => byKey.get(approver.fingerprint) === approver);
}
