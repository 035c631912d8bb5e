// The journal's stored format. docs/journals.md describes it, and schema/journal.schema.json is its twin.
import * as v from "valibot";
import { SafeguardsSchema } from "../admission/safeguards.js";
import { CATEGORIES } from "../contract/categories.js";
import { CellLimitsSchema } from "../contract/limits.js";
import { RULE_SETS } from "../contract/rules.js";
import { sha256 } from "../plumbing/digest.js";
import { integerBetween } from "../plumbing/schema.js";
import { Sha256 } from "../seal/pinned-file.js";
import type { CallValues } from "../values/values.js";

export const JOURNAL_VERSION = "sealrun-journal-v2";
export const JOURNAL_VERSIONS = ["sealrun-journal-v1", JOURNAL_VERSION] as const;

const text = v.string();
const maybe = <Schema extends v.GenericSchema>(schema: Schema) => v.optional(schema);
const Count = integerBetween(0, Number.MAX_SAFE_INTEGER);
/** Milliseconds since the run began. */
const at = v.number();

/** The part of a run's start that a resume can change. */
const TermsSchema = v.object({
  /** A reference's JSON text, or the source of the other two kinds. */
  program: text,
  tools: v.array(v.object({ name: text, description: text, signature: maybe(text) })),
  limits: CellLimitsSchema,
  allowEval: v.boolean(),
  globals: v.picklist(["codex", "web"]),
  confirm: maybe(v.array(text)),
  safeguards: maybe(SafeguardsSchema),
});

const decided = { id: Count, at, answer: v.picklist(["yes", "no"]), by: text };

const Start = v.object({
  type: v.literal("start"),
  version: v.picklist(JOURNAL_VERSIONS),
  runId: text,
  time: v.pipe(text, v.isoTimestamp()),
  kind: v.picklist(["reference", "raw", "code"]),
  /** Version 1 has none. Its runs had Codex's rules, apart from what `runCode` did for itself. */
  rules: v.optional(v.picklist(RULE_SETS), "codex"),
  ...TermsSchema.entries,
  tenant: maybe(text),
  asksApproval: v.boolean(),
  /** What each call's `idempotencyKey` starts with. Without it, that is the run's id. */
  keyPrefix: maybe(text),
  /** Each key and its JSON. Only a journal that has the whole store can be resumed. */
  store: maybe(v.array(v.tuple([text, text]))),
  codex: maybe(
    v.object({ workspace: text, target: maybe(text), sandbox: text, approvalPolicy: maybe(text) }),
  ),
  seed: Sha256,
  timeZone: text,
  locale: text,
  sealrunVersion: text,
  nodeVersion: text,
});

/** What a schema made of a call's input. It is empty if that is what the program sent. */
export const CheckedInputSchema = v.object({
  json: maybe(text),
  /** For an input that JSON does not hold exactly: what `v8.serialize` gives, in base64. */
  serialized: maybe(text),
  /** The parts that it has as `null`, because they cannot be stored, and how each was shown. */
  opaque: maybe(v.array(v.object({ path: v.array(text), json: text }))),
});

export const LineSchema = v.variant("type", [
  v.object({
    type: v.literal("call"),
    id: Count,
    at,
    tool: text,
    inputJson: maybe(text),
    /** How many of the latest results had not reached the program when it made the call. */
    unseen: maybe(Count),
  }),
  v.object({ type: v.literal("checked"), id: Count, ...CheckedInputSchema.entries }),
  v.object({
    type: v.literal("result"),
    id: Count,
    at,
    outcome: v.picklist(["returned", "returned-mcp", "failed"]),
    /** JSON, or the message of a failure. */
    text,
    byOperator: maybe(v.literal(true)),
  }),
  v.object({
    type: v.literal("timing"),
    steps: v.pipe(text, v.regex(/^[at]*$/)),
    clock: v.array(v.number()),
  }),
  v.object({ type: v.literal("read"), key: text, json: text }),
  v.object({ type: v.literal("paused"), id: Count, at }),
  v.object({ type: v.literal("again"), id: Count, at }),
  v.object({ type: v.literal("decision"), ...decided, signature: text }),
  v.object({ type: v.literal("decided"), ...decided, fingerprint: text }),
  v.object({
    type: v.literal("resumed"),
    at,
    runId: text,
    /** The failed calls that are made again. */
    retry: maybe(v.array(Count)),
    change: maybe(v.partial(TermsSchema)),
    /** Whether the changed program differs in more than its approvals. */
    isNewCode: maybe(v.boolean()),
  }),
  v.object({
    type: v.literal("end"),
    at,
    category: v.picklist(CATEGORIES),
    limit: maybe(text),
    cause: maybe(text),
    outputItems: Count,
    outputSha256: Sha256,
  }),
  Start,
]);

export type Line = v.InferOutput<typeof LineSchema>;
export type LineOf<Type extends Line["type"]> = Extract<Line, { type: Type }>;

/** What decides how a run's values travel. */
export type RecordedKind = Pick<LineOf<"start">, "kind" | "rules">;

export const callValuesOf = ({ kind, rules }: RecordedKind): CallValues => ({
  rules,
  code: kind === "code" ? "bytes" : undefined,
});

export const keyPrefixOf = (start: LineOf<"start">): string => start.keyPrefix ?? start.runId;

/** How every line ends. Payloads are strings, whose quotes are escaped, so none can hold this. */
export const HASH_FIELD = /,"hash":"[0-9a-f]{64}"\}/;
export const HASH_FIELD_LENGTH = ',"hash":""}'.length + 64;

/** A line's hash is of the hash before it, and then of its own text up to that field. */
export function chainHash(previousHash: string, body: string): string {
  return sha256(previousHash + body);
}

export const withHash = (body: string, hash: string): string => `${body},"hash":"${hash}"}`;
