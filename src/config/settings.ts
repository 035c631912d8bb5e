// The one closed schema of settings, shared by the library, the flags and the settings file.
import { resolve } from "node:path";
import * as v from "valibot";
import { SealrunError } from "../contract/errors.js";
import {
  CODE_DEFAULTS,
  combineLimits,
  DEFAULT_LIMITS,
  type Limits,
  LimitsSchema,
} from "../contract/limits.js";
import { describeIssue, integerBetween, recordOf } from "../plumbing/schema.js";
import { LONGEST_NODE_DELAY_MS } from "../plumbing/timer.js";
import type { Policy } from "../seal/authenticate.js";
import { MAX_APPROVALS } from "../seal/program.js";

export interface SettingsInput {
  /** The directory that references are resolved beneath. Without it they are `unavailable`. */
  root?: string | undefined;
  /** Refuse raw sessions. The default is true if the policy has `approvers`. */
  referenceOnly?: boolean | undefined;
  /** Let reference cells use `eval` and `Function`. */
  allowEval?: boolean | undefined;
  /** `"web"` adds `URL`, `console`, `crypto` and more to every cell. `runCode` always has them. */
  globals?: "codex" | "web" | undefined;
  /** Run no cell in a worker that the kernel could not confine. */
  requireConfinement?: boolean | undefined;
  /** The file of a PKCS#8 key, Ed25519 or P-256, that signs receipts. It is read once. */
  signingKey?: string | undefined;
  policy?: Partial<Policy> | undefined;
  limits?: Partial<Limits> | undefined;
}

const flag = (fallback: boolean) => v.optional(v.boolean("must be true or false"), fallback);

const Text = v.pipe(v.string("must be text"), v.nonEmpty("must not be empty"));
const Path = v.optional(Text);
const count = (fallback: number) => v.optional(integerBetween(1, 2 ** 31), fallback);

/** The host's settings that name a file. */
export const HOST_FILES = ["tokenFile", "tlsCert", "tlsKey", "clientCa", "evidence"] as const;

const ProgramSchema = v.strictObject({
  description: v.optional(v.string("must be text")),
  reference: Text,
  inputSchema: v.optional(v.looseObject({ type: v.literal("object", 'must be "object"') })),
});

/** What every MCP client accepts as a tool's name. */
export const ProgramName = v.pipe(
  v.string(),
  v.regex(/^[A-Za-z][\w-]{0,63}$/, "must be a letter, then up to 63 letters, digits, _ or -"),
);

const SettingsSchema = v.strictObject({
  root: Path,
  referenceOnly: v.optional(v.boolean("must be true or false")),
  allowEval: flag(false),
  globals: v.optional(v.picklist(["codex", "web"], 'must be "codex" or "web"'), "codex"),
  requireConfinement: flag(false),
  signingKey: Path,
  policy: v.optional(
    v.strictObject({
      allowedOwners: v.optional(v.array(integerBetween(0, 2 ** 32 - 1)), () => [
        ...new Set([process.geteuid?.() ?? 0, 0]),
      ]),
      allowGroupWrite: flag(false),
      allowPortable: flag(true),
      approvers: Path,
      revoked: Path,
      approvalsNeeded: v.optional(integerBetween(1, MAX_APPROVALS)),
    }),
    {},
  ),
  limits: v.optional(LimitsSchema, {}),
  host: v.optional(
    v.strictObject({
      listen: v.optional(v.string(), "stdio"),
      ...v.entriesFromList(HOST_FILES, Path),
      journalDir: Path,
      sendDuration: flag(false),
      connections: count(1024),
      handshakes: count(256),
      sessionsPerConnection: count(256),
      cellsPerConnection: count(1024),
      drainMs: v.optional(integerBetween(0, LONGEST_NODE_DELAY_MS), 60_000),
    }),
    {},
  ),
  programs: v.optional(recordOf(ProgramName, ProgramSchema), {}),
} satisfies Record<keyof SettingsInput | "host" | "programs", unknown>);

/** Checked, with only the limits that were set. */
export type GivenSettings = v.InferOutput<typeof SettingsSchema>;

export type Settings = Omit<GivenSettings, "limits" | "referenceOnly"> & {
  referenceOnly: boolean;
  limits: Limits;
  /** Those of `runCode`, whose defaults are lower. */
  codeLimits: Limits;
};

export type HostSettings = Settings["host"];

export type ProgramSettings = v.InferOutput<typeof ProgramSchema>;

export function checkSettings<Output>(schema: v.GenericSchema<unknown, Output>, input: unknown) {
  const result = v.safeParse(schema, input);
  if (result.success) return result.output;
  throw new SealrunError("invalid_settings", `invalid settings: ${describeIssue(result.issues)}`);
}

export function checkGivenSettings(input: unknown): GivenSettings {
  return checkSettings(SettingsSchema, input);
}

export function resolveSettings(input: unknown): Settings {
  const given = checkGivenSettings(input);
  const over = (base: Limits) => combineLimits(base, given.limits, (_base, value) => value);
  return {
    ...given,
    referenceOnly: given.referenceOnly ?? given.policy.approvers !== undefined,
    policy: withAbsolutePaths(given.policy),
    limits: over(DEFAULT_LIMITS),
    codeLimits: over({ ...DEFAULT_LIMITS, ...CODE_DEFAULTS }),
  };
}

/** The files are read again for each request, by when the working directory may be another. */
function withAbsolutePaths(policy: GivenSettings["policy"]): GivenSettings["policy"] {
  const { approvers, revoked, approvalsNeeded } = policy;
  if (approvers !== undefined) {
    return { ...policy, approvers: resolve(approvers), revoked: revoked && resolve(revoked) };
  }
  if (revoked === undefined && approvalsNeeded === undefined) return policy;
  const idle = revoked === undefined ? "approvalsNeeded" : "revoked";
  throw new SealrunError("invalid_settings", `invalid settings: "${idle}" needs "approvers"`);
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
