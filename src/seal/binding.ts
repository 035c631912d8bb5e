// The typed face of native/seal/binding.cc.
import { addon } from "../addon/addon.js";

/** Each check of native/seal/source_file.cc, and the category of its failure. */
export const NATIVE_CHECKS = {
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
  uid: "identity_mismatch",
  mode: "identity_mismatch",
  device: "identity_mismatch",
  inode: "identity_mismatch",
  size: "size_mismatch",
  too_large: "limit_exceeded",
  changed: "source_changed",
  io: "host_failure",
} as const;

export interface FileStatus {
  uid: number;
  mode: number;
  links: number;
  size: number;
  device: bigint;
  inode: bigint;
}

export interface ReadRequest {
  root: number;
  path: string;
  allowedOwners: number[];
  allowGroupWrite: boolean;
  maxSize: number;
  size?: number | undefined;
  identity?: Omit<FileStatus, "links" | "size"> | undefined;
}

type ReadResult =
  | { status: FileStatus; failedCheck: keyof typeof NATIVE_CHECKS; depth: number }
  | { status: FileStatus; sealedId: number; sha256: string; view: ArrayBuffer };

interface SealBinding {
  readSource(request: ReadRequest): ReadResult;
  releaseView(view: ArrayBuffer): void;
}

// oxlint-disable-next-line typescript/no-unsafe-type-assertion -- the addon is of this very build
export const sealBinding = () => addon().seal as SealBinding;
