// Checks the settings of the library, the flags and the settings file, and fills in their defaults.
import { resolve } from "node:path";
import * as v from "valibot";
import { SealrunError } from "../contract/errors.js";
import {
  type CellLimits,
  CellLimitsSchema,
  CODE_DEFAULTS,
  DEFAULT_LIMITS,
  type Limits,
} from "../contract/limits.js";
import { definedIn, describeIssue } from "../plumbing/schema.js";
import type { Policy } from "../seal/authenticate.js";
import { SettingsSchema } from "./table.js";

export interface SettingsInput {
  /** The directory that references are resolved beneath. Without it they are `unavailable`. */
  root?: string | undefined;
  /** Refuse raw sessions. The default is true if the policy has `approvers`. */
  referenceOnly?: boolean | undefined;
  /** Let reference cells use `eval` and `Function`. */
  allowEval?: boolean | undefined;
  /** `"web"` adds `URL`, `console`, `crypto` and more to every cell. `runCode` always has them. */
  globals?: "codex" | "web" | undefined;
  /** By default, Linux needs seccomp. `true` also needs Landlock, and `false` needs neither. */
  requireConfinement?: boolean | undefined;
  /** The file of a PKCS#8 key, Ed25519 or P-256, that signs receipts. It is read once. */
  signingKey?: string | undefined;
  /** Where named journals are kept, in place of files: `postgresJournals(pool)`, or a `postgres://` URL. */
  journals?: string | object | undefined;
  policy?: Partial<Policy> | undefined;
  limits?: Partial<Limits> | undefined;
}

/** Checked, with only the limits that were set. */
export type GivenSettings = v.InferOutput<typeof SettingsSchema>;

export type Settings = Omit<GivenSettings, "limits" | "referenceOnly"> & {
  referenceOnly: boolean;
  limits: Limits;
  /** The lower defaults of `runCode`, for the limits that were not set. */
  codeDefaults: Partial<CellLimits>;
};

export type HostSettings = Settings["host"];

export type ProgramSettings = Settings["programs"][string];

function checkSettings<Output>(schema: v.GenericSchema<unknown, Output>, input: unknown) {
  const result = v.safeParse(schema, input);
  if (result.success) return result.output;
  throw new SealrunError("invalid_settings", `invalid settings: ${describeIssue(result.issues)}`);
}

export function checkCellLimits(limits: unknown = {}): Partial<CellLimits> {
  return definedIn(checkSettings(CellLimitsSchema, limits ?? {}));
}

export function checkGivenSettings(input: unknown): GivenSettings {
  return checkSettings(SettingsSchema, input);
}

export function resolveSettings(input: unknown): Settings {
  const given = checkGivenSettings(input);
  const limits = definedIn(given.limits);
  const { evidence, journalDir } = given.host;
  // No other file that the settings name may be empty, and so pass for a new log.
  if (evidence && resolve(evidence) === resolve(given.policy.revoked ?? "")) {
    throw new SealrunError(
      "invalid_settings",
      'invalid settings: "evidence" is the "revoked" file',
    );
  }
  return {
    ...given,
    referenceOnly: given.referenceOnly ?? given.policy.approvers !== undefined,
    policy: withAbsolutePaths(given.policy),
    host: {
      ...given.host,
      evidence: evidence && resolve(evidence),
      journalDir: journalDir && resolve(journalDir),
    },
    limits: Object.assign({ ...DEFAULT_LIMITS }, limits),
    codeDefaults: Object.fromEntries(
      Object.entries(CODE_DEFAULTS).filter(([name]) => !(name in limits)),
    ),
  };
}

/** The files are read again for each request, by when the working directory may be another. */
function withAbsolutePaths(policy: GivenSettings["policy"]): GivenSettings["policy"] {
  const { approvers, deciders, revoked, approvalsNeeded } = policy;
  const idle =
    (revoked && !deciders && "revoked") || (approvalsNeeded !== undefined && "approvalsNeeded");
  if (idle && approvers === undefined) {
    throw new SealrunError("invalid_settings", `invalid settings: "${idle}" needs "approvers"`);
  }
  const paths = Object.entries({ approvers, deciders, revoked });
  return {
    ...policy,
    ...Object.fromEntries(paths.flatMap(([name, path]) => (path ? [[name, resolve(path)]] : []))),
  };
}

/** For source that is not pinned. Nothing attests it, so the key and the evidence are not opened. */
export function forSource(settings: Settings): Settings {
  return { ...settings, signingKey: undefined, host: { ...settings.host, evidence: undefined } };
}

/** For a runtime that only answers a question of sealrun's own, and so has no effect to record. */
export function forCheck(
  { root, requireConfinement, policy }: Settings,
  others: SettingsInput = {},
): Settings {
  const { allowedOwners, allowGroupWrite, allowPortable } = policy;
  const rules = { allowedOwners, allowGroupWrite, allowPortable };
  return resolveSettings({ root, requireConfinement, policy: rules, ...others });
}

const RuntimeSchema = v.omit(SettingsSchema, ["host", "programs"]);
const SourceSchema = v.pick(SettingsSchema, ["root", "policy", "limits"]);

/** These two are for the library, which refuses a setting that it would not act on. */
export function resolveRuntimeSettings(input: unknown): Settings {
  return resolveSettings(checkSettings(RuntimeSchema, input));
}

export function resolveSourceSettings(input: unknown): Settings {
  return resolveSettings(checkSettings(SourceSchema, input));
}
