// Reads Codex's description of its sandbox. What is not understood is refused, never dropped.
import { join, resolve } from "node:path";
import * as v from "valibot";
import { describeIssue } from "../plumbing/schema.js";
import type { Policy } from "../target/sandbox.js";
import { type PathMap, Text } from "./paths.js";
import { RequestError } from "./request.js";

/** Codex's own sandbox keeps these read-only in every writable root, named in a policy or not. */
const PROTECTED_NAMES = [".git", ".agents", ".codex"];

function sandboxSchema({ Path }: PathMap) {
  const Special = v.object({
    kind: v.picklist(["root", "project_roots", "slash_tmp", "tmpdir"]),
    subpath: v.nullish(Text, "."),
  });
  const Entry = v.object({
    path: v.variant("type", [
      v.object({ type: v.literal("special"), value: Special }),
      v.object({ type: v.literal("path"), path: Path }),
    ]),
    access: v.picklist(["read", "write"]),
  });
  const Managed = v.object({
    type: v.literal("managed"),
    network: v.picklist(["restricted", "enabled"]),
    file_system: v.variant("type", [
      v.object({ type: v.literal("restricted"), entries: v.array(Entry) }),
      v.object({ type: v.literal("unrestricted") }),
    ]),
  });
  const workspaceRoots = v.nullish(v.array(Path));
  return v.object({
    permissions: v.variant("type", [Managed, v.object({ type: v.literal("disabled") })]),
    workspaceRoots,
    policyContext: v.nullish(v.object({ workspaceRoots })),
  });
}

const unsupported = (cause: string) =>
  new RequestError("failed", `this sandbox policy cannot be enforced on the target: ${cause}`);

/** Returns the function that reads a request's `sandbox`. It gives undefined for none. */
export function policyReader(paths: PathMap, temporaryDirectory: string) {
  const schema = sandboxSchema(paths);
  return (sandbox: unknown): Policy | undefined => {
    if (sandbox === null || sandbox === undefined) return undefined;
    const parsed = v.safeParse(schema, sandbox);
    if (!parsed.success) throw unsupported(describeIssue(parsed.issues));
    const { permissions, workspaceRoots, policyContext } = parsed.output;
    if (permissions.type === "disabled") return undefined;
    const hasNetwork = permissions.network === "enabled";
    if (permissions.file_system.type === "unrestricted") {
      return { hasNetwork, entries: [{ path: "/", isWritable: true }] };
    }

    const special = {
      root: ["/"],
      project_roots: policyContext?.workspaceRoots ?? workspaceRoots ?? [],
      slash_tmp: ["/tmp"],
      tmpdir: temporaryDirectory.startsWith("/") ? [temporaryDirectory] : [],
    };
    const named = permissions.file_system.entries.flatMap(({ path, access }) => {
      const places =
        path.type === "path"
          ? [path.path]
          : special[path.value.kind].map((root) => resolve(root, path.value.subpath));
      return places.map((place) => ({ path: place, isWritable: access === "write" }));
    });
    if (!named.some(({ path }) => path === "/")) throw unsupported("it restricts reading");
    const implied = named
      .filter(({ path, isWritable }) => isWritable && path !== "/")
      .flatMap(({ path }) => PROTECTED_NAMES.map((name) => join(path, name)))
      .filter((path) => !named.some((entry) => entry.path === path))
      .map((path) => ({ path, isWritable: false, mayBeMissing: true }));
    return { hasNetwork, entries: [...named, ...implied] };
  };
}

export type PolicyReader = ReturnType<typeof policyReader>;
