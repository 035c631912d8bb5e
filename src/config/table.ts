// Every setting: what it may be, its default, its flag and that flag's help. The library, the settings
// file and the command line all come from here. The limits have their rows in contract/limits.ts.
import * as v from "valibot";
import { MAX_APPROVALS } from "../contract/approval.js";
import { CellLimitsSchema, DEFAULT_LIMITS, LimitsSchema } from "../contract/limits.js";
import { integerBetween, isRecord, recordOf } from "../plumbing/schema.js";
import { LONGEST_NODE_DELAY_MS } from "../plumbing/timer.js";

/** What a setting is about. A command has the flags of the scopes that it acts on. */
export type Scope =
  | "files"
  | "size"
  | "confinement"
  | "keys"
  | "cells"
  | "signing"
  | "evidence"
  | "journalDir"
  | "journals"
  | "host";

interface Flag {
  scope: Scope;
  /** As Commander takes it. `<n>` and `<uid>` are numbers, and `<file>` and `<dir>` are paths. */
  flag: string;
  help: string;
  isList?: true;
  /** For a flag that turns its setting off. */
  sets?: false;
  /** The help of its `--no-` form, if it has one. */
  negation?: string;
}

export interface Setting extends Flag {
  table: "policy" | "limits" | "host" | undefined;
  name: string;
}

function row<Schema>(
  schema: Schema,
  scope: Scope,
  flag: string,
  help: string,
  more?: Partial<Flag>,
) {
  return { ...schema, cli: { scope, flag, help, ...more } };
}

const Text = v.pipe(v.string("must be text"), v.nonEmpty("must not be empty"));
const Path = v.optional(Text);
const Switch = v.boolean("must be true or false");
const Off = v.optional(Switch, false);
const count = (fallback: number) => v.optional(integerBetween(1, 2 ** 31), fallback);
const Owners = v.optional(v.array(integerBetween(0, 2 ** 32 - 1)), () => [
  ...new Set([process.geteuid?.() ?? 0, 0]),
]);

const urlOf = (value: unknown) => (typeof value === "string" ? URL.parse(value) : null);
/** The library also takes what `postgresJournals` gives. No message quotes a URL. */
const Journals = v.optional(
  v.pipe(
    v.custom<string | object>(
      (value) => isRecord(value) || /^postgres(ql)?:$/.test(urlOf(value)?.protocol ?? ""),
      "must be a postgres:// URL",
    ),
    v.check(
      (value) => !urlOf(value)?.password && !urlOf(value)?.searchParams.has("password"),
      "must not hold a password: set PGPASSWORD or PGPASSFILE",
    ),
  ),
);

// oxfmt-ignore
const TOP = {
  root: row(Path, "files", "--root <dir>", "the directory that references are resolved beneath"),
  referenceOnly: row(v.optional(Switch), "host", "--reference-only", "refuse raw sessions"),
  allowEval: row(Off, "cells", "--allow-eval", "let programs use eval and Function"),
  globals: row(v.optional(v.picklist(["codex", "web"], 'must be "codex" or "web"'), "codex"), "cells",
    "--globals <set>", "codex (the default), or web to add URL, console, crypto and more"),
  requireConfinement: row(v.optional(Switch), "confinement", "--require-confinement",
    "run nothing without Landlock, as well as seccomp", { negation: "run code even without seccomp" }),
  signingKey: row(Path, "signing", "--signing-key <file>",
    "a PKCS#8 key, Ed25519 or P-256, that signs receipts"),
  journals: row(Journals, "journals", "--journals <url>",
    "a postgres:// database that holds named journals, in place of files"),
};

// oxfmt-ignore
const POLICY = {
  allowedOwners: row(Owners, "files", "--allow-owner <uid>",
    "a user who may own a file (default: you and root)", { isList: true }),
  allowGroupWrite: row(Off, "files", "--allow-group-write", "accept a file that its group can write"),
  allowPortable: row(v.optional(Switch, true), "files", "--refuse-portable",
    "refuse references without a file identity", { sets: false }),
  approvers: row(Path, "keys", "--approvers <file>",
    "an OpenSSH allowed_signers file, whose keys must approve a program"),
  deciders: row(Path, "keys", "--deciders <file>",
    "such a file for the calls that need a person (default: the approvers)"),
  revoked: row(Path, "keys", "--revoked <file>", "an OpenSSH file of revoked keys"),
  approvalsNeeded: row(v.optional(integerBetween(1, MAX_APPROVALS)), "cells", "--approvals-needed <n>",
    "how many must approve (default: 1)"),
};

// oxfmt-ignore
const HOST = {
  listen: row(v.optional(v.string(), "stdio"), "host", "--listen <url>",
    "stdio (the default), grpc+stdio://, ws[s]://IP:PORT or grpc[s]://IP:PORT"),
  tokenFile: row(Path, "host", "--token-file <file>", "the bearer tokens of a listener's clients"),
  tlsCert: row(Path, "host", "--tls-cert <file>", "serve TLS with this certificate chain"),
  tlsKey: row(Path, "host", "--tls-key <file>", "the certificate's private key"),
  clientCa: row(Path, "host", "--client-ca <file>", "require client certificates from these authorities"),
  evidence: row(Path, "evidence", "--evidence <file>", "append the evidence of each reference here"),
  journalDir: row(Path, "journalDir", "--journal-dir <dir>",
    "record each run in a file here, to show or replay it"),
  sendDuration: row(Off, "host", "--send-duration",
    "put a duration in framed outcomes, for Codex 0.152 to 0.157"),
  drainMs: row(v.optional(integerBetween(0, LONGEST_NODE_DELAY_MS), 60_000), "host", "--drain-ms <n>",
    "how long cells may go on after SIGTERM (default: 60000)"),
  connections: count(1024),
  handshakes: count(256),
  sessionsPerConnection: count(256),
  cellsPerConnection: count(1024),
};

/** What every MCP client accepts as a tool's name. */
export const ProgramName = v.pipe(
  v.string(),
  v.regex(/^[A-Za-z][\w-]{0,63}$/, "must be a letter, then up to 63 letters, digits, _ or -"),
);

const Program = v.strictObject({
  description: v.optional(v.string("must be text")),
  reference: Text,
  inputSchema: v.optional(v.looseObject({ type: v.literal("object", 'must be "object"') })),
});

export const SettingsSchema = v.strictObject({
  ...TOP,
  policy: v.optional(v.strictObject(POLICY), {}),
  limits: v.optional(LimitsSchema, {}),
  host: v.optional(v.strictObject(HOST), {}),
  programs: v.optional(recordOf(ProgramName, Program), {}),
});

export const flagOf = (name: string): string =>
  `--${name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;

const rowsOf = (table: Setting["table"], rows: Record<string, { type: string; cli?: Flag }>) =>
  Object.entries(rows).flatMap(([name, { cli }]) => (cli ? { ...cli, table, name } : []));

function limitRow([name, { help }]: [string, { help: string }]): Setting {
  const scope =
    name === "sourceBytes" ? "size" : name in CellLimitsSchema.entries ? "cells" : "host";
  const fallback = ` (default: ${Reflect.get(DEFAULT_LIMITS, name) ?? "none"})`;
  const flag = `${flagOf(name)} <n>`;
  return { table: "limits", name, scope, flag, help: help.endsWith(")") ? help : help + fallback };
}

/** Those that have a flag. */
export const SETTINGS: Setting[] = [
  ...rowsOf(undefined, TOP),
  ...rowsOf("policy", POLICY),
  ...rowsOf("host", HOST),
  ...Object.entries(LimitsSchema.entries).map(limitRow),
];

/** The object that holds a setting's value. */
export function tableOf(
  settings: v.InferOutput<typeof SettingsSchema>,
  { table }: Setting,
): Record<string, unknown> {
  return table ? settings[table] : settings;
}
