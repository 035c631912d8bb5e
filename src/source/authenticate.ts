// Steps 3 to 6 of the contract. A refusal holds facts for the operator's own commands; a worker
// passes on nothing but its category.
import { isAscii, isUtf8 } from "node:buffer";
import { hash } from "node:crypto";
import type { Policy } from "../config/settings.js";
import type { SourceReference } from "../contract/reference.js";
import { addon, type Check, type FileStatus, type ReadRequest } from "./addon.js";

const CATEGORY_OF = {
  path: "path_refused",
  missing: "path_refused",
  symlink: "path_refused",
  not_directory: "path_refused",
  not_file: "path_refused",
  unreadable: "path_refused",
  links: "policy_refused",
  owner: "policy_refused",
  writable: "policy_refused",
  special_bits: "policy_refused",
  portable: "policy_refused",
  uid: "identity_mismatch",
  mode: "identity_mismatch",
  device: "identity_mismatch",
  inode: "identity_mismatch",
  size: "size_mismatch",
  too_large: "limit_exceeded",
  changed: "source_changed",
  io: "host_failure",
  digest: "digest_mismatch",
  encoding: "invalid_encoding",
} as const satisfies Record<Check | "portable" | "digest" | "encoding", string>;

export interface SourceRules {
  root: number;
  policy: Policy;
  sourceBytes: number;
}

/** A reference, or as much of one as is known while pinning. */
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
  isAscii: boolean;
}

export async function authenticate(
  expected: Expectation,
  rules: SourceRules,
): Promise<SealedSource | Refusal> {
  const read = await addon().readSource(toReadRequest(expected, rules));
  const { status } = read;
  const refuse = (check: Refusal["check"], facts?: Partial<Refusal>): Refusal => {
    if ("view" in read) addon().releaseView(read.view);
    return { check, category: CATEGORY_OF[check], status, ...facts };
  };

  // A rule of step 4, so it yields to a failure of the walk and outranks the later ones.
  const wasOpened = "view" in read || CATEGORY_OF[read.failedCheck] !== "path_refused";
  if (wasOpened && expected.identity === "host-policy" && !rules.policy.allowPortable) {
    return refuse("portable");
  }
  if ("failedCheck" in read) return refuse(read.failedCheck, { depth: read.depth });

  // A write through this view would be a segfault, so it never leaves this function.
  const bytes = new Uint8Array(read.view);
  const sha256 = hash("sha256", bytes);
  if (expected.sha256 !== undefined && sha256 !== expected.sha256) {
    return refuse("digest", { sha256 });
  }
  const ascii = isAscii(bytes);
  if (!ascii && !isUtf8(bytes)) return refuse("encoding");
  const release = (): void => addon().releaseView(read.view);
  return { sealedId: read.sealedId, status, sha256, isAscii: ascii, [Symbol.dispose]: release };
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
