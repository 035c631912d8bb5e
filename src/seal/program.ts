// The second kind of reference: several files, what they may do, and who approved them.
// The schema adds and drops nothing, so the digest of what it returns is the digest of the text.
import * as v from "valibot";
import { type Approval, ApprovalsSchema, Label } from "../contract/approval.js";
import { type CellLimits, CellLimitsSchema } from "../contract/limits.js";
import { canonicalJson, sha256 } from "../plumbing/digest.js";
import { isRecord, recordOf } from "../plumbing/schema.js";
import { PINNED_FILE_FIELDS, type PinnedFile } from "./pinned-file.js";

export const PROGRAM_VERSION = "authenticated-program-v1";

export const SANDBOX_GRANTS = [
  "read-only",
  "workspace-write",
  "danger-full-access",
  "any",
] as const;

/** Names several reviewed files beneath a root. The first of them is the entry. */
export interface Program {
  version: typeof PROGRAM_VERSION;
  name: string;
  description?: string | undefined;
  files: PinnedFile[];
  /** The file that each bare import stands for. */
  imports?: Record<string, string> | undefined;
  globals?: "codex" | "web" | undefined;
  /** A JSON Schema for `load("input")`. */
  input?: Record<string, unknown> | undefined;
  grants: Grants;
  approvals?: Approval[] | undefined;
}

/** All that a program gets. It never widens what the host allows. */
export interface Grants {
  tools: string[];
  /** Those of the tools whose every call needs a person. */
  confirm?: string[] | undefined;
  sandbox?: (typeof SANDBOX_GRANTS)[number] | undefined;
  limits?: Partial<CellLimits> | undefined;
  eval?: boolean | undefined;
}

export const MAX_FILES = 1024;
const MAX_SCHEMA_DEPTH = 64;

/** RFC 8785 has no form for a lone surrogate. */
const Text = v.pipe(
  v.string("must be text"),
  v.check((text) => text.isWellFormed(), "must be well-formed Unicode"),
);

function isPlainData(value: unknown, depthLeft: number): boolean {
  if (typeof value === "string") return value.isWellFormed();
  if (typeof value !== "object" || value === null) return true;
  const isPlain = ([key, inner]: [string, unknown]) =>
    key.isWellFormed() && isPlainData(inner, depthLeft - 1);
  return depthLeft > 0 && Object.entries(value).every(isPlain);
}

const BareSpecifier = v.pipe(
  Text,
  v.regex(/^(?!\.{0,2}(\/|$))/, "must be a bare name, such as that of a package"),
);

export const ProgramSchema = v.pipe(
  v.strictObject({
    version: v.literal(PROGRAM_VERSION),
    name: Label,
    description: v.optional(Text),
    files: v.pipe(
      v.array(v.strictObject(PINNED_FILE_FIELDS), "must be a list"),
      v.nonEmpty("must list the entry"),
      v.maxLength(MAX_FILES, `must list at most ${MAX_FILES} files`),
    ),
    imports: v.optional(recordOf(BareSpecifier, Text)),
    globals: v.optional(v.picklist(["codex", "web"], 'must be "codex" or "web"')),
    input: v.optional(
      v.custom<Record<string, unknown>>(
        (schema) => isRecord(schema) && isPlainData(schema, MAX_SCHEMA_DEPTH),
        `must be an object in well-formed Unicode, at most ${MAX_SCHEMA_DEPTH} levels deep`,
      ),
    ),
    grants: v.strictObject({
      tools: v.array(Label, "must be a list of names"),
      confirm: v.optional(v.array(Label, "must be a list of names")),
      sandbox: v.optional(
        v.picklist(SANDBOX_GRANTS, `must be one of ${SANDBOX_GRANTS.join(", ")}`),
      ),
      // valibot would take an empty list for an empty object.
      limits: v.optional(v.pipe(v.custom<object>(isRecord, "must be an object"), CellLimitsSchema)),
      eval: v.optional(v.boolean("must be true or false")),
    }),
    approvals: v.optional(ApprovalsSchema),
  }),
  v.rawCheck(({ dataset, addIssue }) => {
    if (!dataset.typed) return;
    const { files, imports = {}, grants } = dataset.value;
    const paths = new Set(files.map(({ path }) => path));
    if (paths.size < files.length) addIssue({ message: '"files" lists a path twice' });
    const [stray] = Object.entries(imports).find(([, path]) => !paths.has(path)) ?? [];
    if (stray) addIssue({ message: `"imports.${stray}" is not one of the paths in "files"` });
    const [misspelt] = new Set(grants.confirm).difference(new Set(grants.tools));
    if (misspelt) addIssue({ message: `"grants.confirm" has "${misspelt}", which is not granted` });
  }),
);

/** What an approval signs. Spacing, the order of keys and the approvals do not change it. */
export function programDigest({ approvals: _approvals, ...signed }: Program): string {
  return sha256(canonicalJson(signed));
}
