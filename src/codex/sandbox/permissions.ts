// The operator's permission profiles, which can deny reads as no sandbox mode does.
import { isAbsolute, join, relative } from "node:path";
import * as v from "valibot";
import { isWithin } from "../../plumbing/paths.js";
import { isTable, type Table, tableOf } from "../config/toml.js";
import type { AppServer } from "../driver/app-server.js";
import { unusable } from "../errors.js";
import { expandHome, realPath } from "./writable-roots.js";

export type SandboxMode = "read-only" | "workspace-write" | "danger-full-access";

/** From the narrowest, with Codex's name for each. */
export const MODES = new Map<string, SandboxMode>([
  ["readOnly", "read-only"],
  ["workspaceWrite", "workspace-write"],
  ["dangerFullAccess", "danger-full-access"],
]);
const widthOf = (mode: SandboxMode) => [...MODES.values()].indexOf(mode);

export function narrower(allowed: SandboxMode, granted = allowed): SandboxMode {
  return widthOf(granted) < widthOf(allowed) ? granted : allowed;
}

/** The second is an older spelling. */
const DENIALS: unknown[] = ["deny", "none"];

const Profile = v.object({
  extends: v.nullish(v.string()),
  filesystem: v.nullish(v.record(v.string(), v.unknown())),
});
const Effective = v.object({
  config: v.object({
    default_permissions: v.nullish(v.string()),
    sandbox_workspace_write: v.nullish(
      v.object({ writable_roots: v.nullish(v.array(v.string())) }),
    ),
    permissions: v.nullish(v.record(v.string(), Profile)),
  }),
});

/**
 * What asks `thread/start` for a mode. Naming one makes Codex drop the selected profile. Read-only
 * is a default that the operator may never have asked for, so it narrows that profile instead.
 */
export async function sandboxSettings(
  codex: AppServer,
  sandbox: SandboxMode,
  cwd: string,
  addedRoots: string[] = [],
): Promise<object> {
  const addsRoots = sandbox === "workspace-write" && addedRoots.length > 0;
  if (sandbox !== "read-only" && !addsRoots) return { sandbox };
  const { config } = v.parse(Effective, await codex.request("config/read", { cwd }));
  if (addsRoots) {
    const roots = [...(config.sandbox_workspace_write?.writable_roots ?? []), ...addedRoots];
    return { sandbox, config: { "sandbox_workspace_write.writable_roots": roots } };
  }
  const { default_permissions } = config;
  if (!default_permissions || default_permissions.startsWith(":")) return { sandbox };
  const narrowed = Object.entries(config.permissions ?? {}).map(([name, profile]) => [
    name,
    {
      ...(profile.extends === ":workspace" && { extends: ":read-only" }),
      filesystem: withoutWrites(profile.filesystem ?? {}),
      network: { enabled: false },
    },
  ]);
  return { config: { default_permissions, permissions: Object.fromEntries(narrowed) } };
}

function withoutWrites(entries: Table): Table {
  const narrowed = Object.entries(entries)
    .filter(([, access]) => access !== null)
    .map(([path, access]): [string, unknown] => {
      if (isTable(access)) return [path, withoutWrites(access)];
      return [path, access === "write" ? "read" : access];
    });
  return Object.fromEntries(narrowed);
}

/** Where the machine's requirements rule a mode out, Codex takes their default without an error. */
export function requireWithinMode(sandbox: SandboxMode, type: string): void {
  if (widthOf(MODES.get(type) ?? "danger-full-access") <= widthOf(sandbox)) return;
  throw unusable(
    `Codex's managed settings impose the sandbox ${type}, which is wider than --sandbox ${sandbox}`,
  );
}

/** A profile denies a file by its path, which the file's copy in a managed home does not have. */
export function denyCopies({ permissions }: Table, original: string, home: string): void {
  for (const profile of Object.values(tableOf(permissions))) {
    if (!isTable(profile) || !isTable(profile.filesystem)) continue;
    const denied = deniedPaths(profile.filesystem).filter((path) => isAbsolute(path));
    for (const path of denied.map(realPath)) {
      const source = realPath(original);
      if (isWithin(path, source)) profile.filesystem[home] = "deny";
      else if (isWithin(source, path)) {
        profile.filesystem[join(home, relative(source, path))] = "deny";
      }
    }
  }
}

function deniedPaths(entries: Table): string[] {
  return Object.entries(entries).flatMap(([key, access]) => {
    const path = expandHome(key);
    if (isTable(access)) return deniedPaths(access).map((inner) => join(path, inner));
    return DENIALS.includes(access) ? [path] : [];
  });
}
