// What a client asks of a session beyond Codex's protocols. Both carry the same JSON.
import * as v from "valibot";
import type { RunExtras } from "../backend/backend.js";
import { CATEGORIES } from "../contract/categories.js";
import { SealrunError } from "../contract/errors.js";
import { RULE_SETS } from "../contract/rules.js";
import { CheckedInputSchema } from "../journal/lines.js";
import { CALL_OUTCOMES } from "../tools/tally.js";

const text = v.string();
const maybe = <Schema extends v.GenericSchema>(schema: Schema) => v.optional(schema);
const ofCall = { cellId: text, callId: v.number() };
/** The runtime checks them, and says which is wrong. */
const limits = v.unknown();

const RunExtrasSchema = v.strictObject({
  journal: maybe(text),
  keyPrefix: maybe(v.pipe(text, v.maxLength(64))),
  asksApproval: maybe(v.boolean()),
  returnsStore: maybe(v.boolean()),
});

export function parseExtras(json: string | undefined): RunExtras {
  if (json === undefined) return {};
  const extras = v.safeParse(v.pipe(text, v.parseJson(), RunExtrasSchema), json);
  if (extras.success) return extras.output;
  throw new SealrunError("invalid_request", "the request's extras are malformed");
}

const Resolution = v.union([
  v.literal("again"),
  v.strictObject({ outcome: v.picklist(["returned", "returned-mcp", "failed"]), text }),
]);

export const QuestionSchema = v.variant("type", [
  v.strictObject({
    type: v.literal("setup"),
    mode: v.picklist(["raw", "reference"]),
    tenant: maybe(text),
    limits: maybe(limits),
    storeJson: maybe(text),
  }),
  v.strictObject({
    type: v.literal("hold"),
    journal: text,
    isCode: maybe(v.boolean()),
    tenant: v.nullish(text),
    retry: maybe(v.array(v.number())),
    program: maybe(text),
    limits: maybe(limits),
  }),
  v.strictObject({
    type: v.literal("resume"),
    limits: maybe(limits),
    resolutions: v.array(v.strictTuple([v.number(), Resolution])),
  }),
  v.strictObject({ type: v.literal("checked"), ...ofCall, input: CheckedInputSchema }),
  v.strictObject({ type: v.picklist(["pause", "confirm"]), ...ofCall }),
]);

export type Question = v.InferOutput<typeof QuestionSchema>;

/** The answers are open, so that a later host can say more. */
export const RejectionSchema = v.object({
  code: v.picklist([
    ...CATEGORIES.filter((category) => category !== "completed"),
    "invalid_settings",
    "closed",
  ]),
  message: text,
});

const StandingSchema = v.object({
  kind: v.picklist(["reference", "raw", "code"]),
  rules: v.picklist(RULE_SETS),
  program: text,
  tenant: maybe(text),
  asksApproval: v.boolean(),
  keyPrefix: text,
  inDoubt: v.array(
    v.object({
      id: v.number(),
      tool: text,
      inputJson: maybe(text),
      checked: maybe(CheckedInputSchema),
      needsPerson: maybe(v.boolean()),
    }),
  ),
  calls: v.array(
    v.object({
      tool: text,
      counts: v.record(v.picklist(CALL_OUTCOMES), v.number()),
      inputs: v.array(text),
      inputLength: v.number(),
    }),
  ),
});

export const AnswerSchema = v.object({
  error: maybe(RejectionSchema),
  /** These answer `hold`, and `checked` if the journal already has that call's input. */
  standing: maybe(StandingSchema),
  earlier: maybe(CheckedInputSchema),
  needsPerson: maybe(v.boolean()),
});

export type QuestionAnswer = v.InferOutput<typeof AnswerSchema>;
