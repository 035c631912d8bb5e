// Makes the reference to one file.
import { realpathSync } from "node:fs";
import { resolve } from "node:path";
import { resolveSourceSettings } from "../config/settings.js";
import { SealrunError } from "../contract/errors.js";
import type { Limits } from "../contract/limits.js";
import type { Policy } from "../seal/authenticate.js";
import { isReferencePath, PATH_RULE } from "../seal/pinned-file.js";
import { SOURCE_VERSION, type SourceReference } from "../seal/reference.js";
import { identityOf } from "./explain.js";
import { SourceRoot } from "./source-root.js";

export interface VerifyOptions {
  root: string;
  policy?: Partial<Policy> | undefined;
  limits?: Partial<Limits> | undefined;
}

export interface PinOptions extends VerifyOptions {
  /** Refuse any other content. Either letter case. */
  sha256?: string | undefined;
  /** Leave out the file's identity, so that the reference fits any copy of it. */
  portable?: boolean | undefined;
}

/**
 * Makes the reference to a file. `file` is an ordinary path that lies beneath the root.
 * Rejects with a `SealrunError` whose code is the refusal's category.
 */
export async function pin(file: string, options: PinOptions): Promise<SourceReference> {
  const { sha256, portable, ...rest } = options;
  if (sha256 !== undefined && !/^[0-9a-f]{64}$/i.test(sha256)) {
    throw new SealrunError("invalid_settings", "sha256 must be 64 hex digits");
  }
  if (portable !== undefined && typeof portable !== "boolean") {
    throw new SealrunError("invalid_settings", "portable must be true or false");
  }
  using root = openRoot(rest);
  const path = pathBeneath(root.settings.root, file);
  const source = root.check({ path, sha256: sha256?.toLowerCase() });
  if (source instanceof SealrunError) throw source;
  if (source.status.size === 0) throw new SealrunError("invalid_request", `${path} is empty`);
  return {
    version: SOURCE_VERSION,
    path,
    byteCount: source.status.size,
    sha256: source.sha256,
    identity: portable ? "host-policy" : identityOf(source.status),
  };
}

export const openRoot = (options: VerifyOptions) => new SourceRoot(resolveSourceSettings(options));

/** Links may lead to the root. Beneath it the path stays as written, for the walk to judge. */
export function pathBeneath(root: string, file: string): string {
  const realRoot = realpathSync.native(root);
  const names = resolve(file).split("/");
  const rootDepth = names.findIndex(
    (_name, depth) => realPathOf(names.slice(0, depth + 1).join("/") || "/") === realRoot,
  );
  const path = rootDepth < 0 ? "" : names.slice(rootDepth + 1).join("/");
  if (path === "") {
    throw new SealrunError("path_refused", `${resolve(file)} is not beneath the root ${realRoot}`);
  }
  // `resolve` drops ".." as text, but after a link the system would go elsewhere.
  if (file.split("/").includes("..") && realPathOf(file) !== realPathOf(resolve(file))) {
    throw new SealrunError(
      "path_refused",
      `${file} goes through a symbolic link; give its real path`,
    );
  }
  if (!isReferencePath(path)) {
    throw new SealrunError("invalid_request", `${JSON.stringify(path)} ${PATH_RULE}`);
  }
  return path;
}

function realPathOf(path: string): string | undefined {
  try {
    return realpathSync.native(path);
  } catch {
    return undefined;
  }
}
