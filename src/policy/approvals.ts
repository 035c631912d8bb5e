// Whether enough of the host's approvers have signed a program. Both of the operator's files are
// read for every request, so an edit takes effect at once.
import { closeSync, constants, fstatSync, openSync, readFileSync } from "node:fs";
import { messageOf } from "../contract/errors.js";
import { sha256 } from "../plumbing/digest.js";
import type { Policy } from "../seal/authenticate.js";
import { type Approval, type Program, programDigest } from "../seal/program.js";
import type { Approver } from "../session/backend.js";
import { checkSignature, signedText, type Verdict } from "./ssh-signature.js";

/** A check takes 11 to 22 ms. Keys in `allowed_signers` can expire, so a verdict must not last. */
const REMEMBER_MS = 60_000;
const MOST_REMEMBERED = 4096;

export type ApprovalPolicy = Pick<Policy, "revoked" | "approvalsNeeded"> & { approvers: string };

export interface Review {
  isApproved: boolean;
  /** No two of them share a name or a key. */
  approvers: Approver[];
  /** Why an approval does not count, in words for the operator. */
  faults: string[];
}

export class ApprovalChecker {
  readonly #policy: ApprovalPolicy;
  readonly #remembered = new Map<string, { verdict: Verdict; until: number }>();
  /** One ssh-keygen runs at a time, whatever clients send. */
  #queue: Promise<unknown> = Promise.resolve();

  constructor(policy: ApprovalPolicy) {
    this.#policy = policy;
  }

  /** Never rejects. Whatever cannot be checked does not count. */
  async review(program: Program, signal?: AbortSignal): Promise<Review> {
    const digest = programDigest(program);
    const valid: Approver[] = [];
    const faults: string[] = [];
    const blame = ({ by }: { by: string }, fault: string) =>
      faults.push(`the approval by ${JSON.stringify(by)} does not count: ${fault}`);
    for (const approval of program.approvals ?? []) {
      const verdict = await this.#judge(approval, digest, signal).catch((error: unknown) => ({
        fault: `it could not be checked (${messageOf(error)})`,
      }));
      if ("fault" in verdict) blame(approval, verdict.fault);
      else valid.push({ by: approval.by, fingerprint: verdict.fingerprint });
    }
    const approvers = mostDistinct(valid);
    for (const approver of valid) {
      if (approvers.includes(approver)) continue;
      blame(approver, "another approval has the same name or key");
    }
    return {
      isApproved: approvers.length >= (this.#policy.approvalsNeeded ?? 1),
      approvers,
      faults,
    };
  }

  async #judge(approval: Approval, digest: string, signal?: AbortSignal): Promise<Verdict> {
    const { expires } = approval;
    const signed = signedText(digest, expires);
    const verdict =
      this.#recall(this.#keyOf(approval, signed)) ?? (await this.#inTurn(approval, signed, signal));
    const hasExpired = expires !== undefined && Date.parse(expires) <= Date.now();
    return hasExpired ? { fault: `it expired at ${expires}` } : verdict;
  }

  #inTurn(approval: Approval, signed: string, signal?: AbortSignal): Promise<Verdict> {
    const checking = this.#queue.then(() => {
      signal?.throwIfAborted();
      return this.#check(approval, signed);
    });
    this.#queue = checking.catch(() => {});
    return checking;
  }

  async #check(approval: Approval, signed: string): Promise<Verdict> {
    const key = this.#keyOf(approval, signed);
    const known = this.#recall(key);
    if (known) return known;
    const { approvers, revoked } = this.#policy;
    const until = performance.now() + REMEMBER_MS;
    const verdict = await checkSignature(approval, signed, { approvers, revoked });
    // ssh-keygen reads the files for itself, and may have seen an edit half made.
    if (key !== this.#keyOf(approval, signed)) throw new Error("a file of keys was being changed");
    this.#remembered.delete(key);
    const [oldest] = this.#remembered.size < MOST_REMEMBERED ? [] : this.#remembered.keys();
    if (oldest) this.#remembered.delete(oldest);
    this.#remembered.set(key, { verdict, until });
    return verdict;
  }

  #recall(key: string): Verdict | undefined {
    const entry = this.#remembered.get(key);
    return entry && performance.now() < entry.until ? entry.verdict : undefined;
  }

  /** All that a verdict depends on. With any less, one program's signature would pass for another. */
  #keyOf({ by, signature }: Approval, signed: string): string {
    const { approvers, revoked } = this.#policy;
    const files = [approvers, revoked].map((path) => path && sha256(readRegularFile(path)));
    return sha256(JSON.stringify([signed, by, signature, files]));
  }
}

/** A pipe could be read only once, and opening one would stall the host. */
function readRegularFile(path: string): Buffer {
  const file = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
  try {
    if (!fstatSync(file).isFile()) throw new Error(`${path} is not a regular file`);
    return readFileSync(file);
  } finally {
    closeSync(file);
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
