import {
  checkGivenSettings,
  type HostSettings,
  resolveSettings,
  type Settings,
} from "../config/settings.js";
import { LimitsSchema } from "../contract/limits.js";
import { UsageError } from "./exit.js";
import type { SettingsFlags } from "./flags.js";

function given<Fields extends object>(fields: Fields): Partial<Fields> {
  const copy: Partial<Fields> = { ...fields };
  for (const name in copy) if (copy[name] === undefined) delete copy[name];
  return copy;
}

/** The settings file, if any, with the flags laid over it. */
export async function settingsFrom(
  flags: SettingsFlags & { wantsRaw?: boolean | undefined },
  hostFlags: Partial<HostSettings> = {},
): Promise<Settings> {
  const base =
    flags.config === undefined
      ? checkGivenSettings({})
      : (await import("./settings-file.js")).readSettingsFile(flags.config);
  const limits = Object.entries(flags).filter(([name]) => name in LimitsSchema.entries);
  const policy = given({
    allowedOwners: flags.allowOwner,
    allowGroupWrite: flags.allowGroupWrite,
    allowPortable: flags.refusePortable ? false : undefined,
    approvers: flags.approvers,
    revoked: flags.revoked,
    approvalsNeeded: flags.approvalsNeeded,
  });
  const { root, referenceOnly, allowEval, globals, requireConfinement, signingKey } = flags;
  return resolveSettings({
    ...(flags.wantsRaw && { referenceOnly: false }),
    ...base,
    ...given({ root, referenceOnly, allowEval, globals, requireConfinement, signingKey }),
    policy: { ...base.policy, ...policy },
    host: { ...base.host, ...given(hostFlags) },
    limits: { ...base.limits, ...Object.fromEntries(limits) },
  });
}

export function requireRoot({ root }: Settings): string {
  if (root === undefined) throw new UsageError("--root DIR is required");
  return root;
}

/** What `pin` and `verify` take. */
export function sourceOptions(settings: Settings) {
  return { root: requireRoot(settings), policy: settings.policy, limits: settings.limits };
}

/** What `createRuntime` takes, to run references and nothing else. */
export function runtimeOptions(settings: Settings) {
  const { allowEval, globals, requireConfinement, signingKey } = settings;
  return {
    ...sourceOptions(settings),
    allowEval,
    globals,
    requireConfinement,
    signingKey,
    referenceOnly: true,
  };
}
