// Steps 3 to 6 of the contract. A refusal holds facts for the operator's own commands; a worker
// passes on nothing but its category.
import { isUtf8 } from "node:buffer";
import { type FileStatus, NATIVE_CHECKS, type ReadRequest, sealBinding } from "./binding.js";
import type { SourceReference } from "./reference.js";

const CATEGORY_OF = {
  ...NATIVE_CHECKS,
  portable: "policy_refused",
  digest: "digest_mismatch",
  encoding: "invalid_encoding",
} as const;

/** Which files a host accepts, whatever a reference says. */
export interface Policy {
  /** User ids that may own a file. The default is this process's own, and root. */
  allowedOwners: number[];
  allowGroupWrite: boolean;
  /** Whether to accept `"identity": "host-policy"`. The default is true. */
  allowPortable: boolean;
  /** An OpenSSH `allowed_signers` file. With it, only programs that its keys approved may run. */
  approvers?: string | undefined;
  /** Another such file, whose keys decide the calls that need a person. The default is `approvers`. */
  deciders?: string | undefined;
  /** An OpenSSH revocation file, whose keys approve and decide nothing. */
  revoked?: string | undefined;
  /** How many approvers a program needs. The default is 1. */
  approvalsNeeded?: number | undefined;
}

export interface SourceRules {
  root: number;
  policy: Policy;
  sourceBytes: number;
}

/**
 * A reference, or as much of one as is known while pinning. A missing field is not checked. A run
 * always has them all, since `parseReference` requires them.
 */
export type Expectation = Pick<SourceReference, "path"> & Partial<SourceReference>;

export interface Refusal {
  check: keyof typeof CATEGORY_OF;
  category: (typeof CATEGORY_OF)[keyof typeof CATEGORY_OF];
  status: FileStatus;
  /** How many components of the path were opened. */
  depth?: number;
  sha256?: string;
}

/** An authenticated, read-only buffer. Once an isolate has it, disposal leaves it to the isolate. */
export interface SealedSource extends Disposable {
  sealedId: number;
  status: FileStatus;
  sha256: string;
}

export function authenticate(expected: Expectation, rules: SourceRules): SealedSource | Refusal {
  const read = sealBinding().readSource(toReadRequest(expected, rules));
  const { status } = read;
  const refuse = (check: Refusal["check"], facts?: Partial<Refusal>): Refusal => {
    if ("view" in read) sealBinding().releaseView(read.view);
    return { check, category: CATEGORY_OF[check], status, ...facts };
  };

  // A rule of step 4, so it yields to a failure of the walk and outranks the later ones.
  const wasOpened = "view" in read || CATEGORY_OF[read.failedCheck] !== "path_refused";
  if (wasOpened && expected.identity === "host-policy" && !rules.policy.allowPortable) {
    return refuse("portable");
  }
  if ("failedCheck" in read) return refuse(read.failedCheck, { depth: read.depth });

  const { sha256 } = read;
  if (expected.sha256 !== undefined && sha256 !== expected.sha256) {
    return refuse("digest", { sha256 });
  }
  // The view is of the sealed buffer itself. A write would kill the process, so it is not returned.
  if (!isUtf8(read.view)) return refuse("encoding");
  const release = (): void => sealBinding().releaseView(read.view);
  return { sealedId: read.sealedId, status, sha256, [Symbol.dispose]: release };
}

function toReadRequest(
  { path, byteCount, identity }: Expectation,
  rules: SourceRules,
): ReadRequest {
  return {
    root: rules.root,
    path,
    allowedOwners: rules.policy.allowedOwners,
    allowGroupWrite: rules.policy.allowGroupWrite,
    maxSize: rules.sourceBytes,
    size: byteCount,
    identity:
      typeof identity === "object"
        ? {
            uid: identity.uid,
            mode: Number.parseInt(identity.mode, 8),
            device: BigInt(identity.device),
            inode: BigInt(identity.inode),
          }
        : undefined,
  };
}
