// A tool's schemas, each a Standard Schema (zod, valibot, arktype) or a JSON Schema.
import { type OverrideSchemaContext, toJsonSchema } from "@valibot/to-json-schema";
import { isRecord } from "../plumbing/schema.js";
import { checkJson } from "./check.js";
import { type Validated, validateWhole } from "./dropped-keys.js";
import { type Schema, SchemaFault } from "./keywords.js";
import type { Checking } from "./threads.js";
import { describeIssues, type Issue, issuesOf } from "./verdict.js";

/** The part of https://standardschema.dev that sealrun uses. */
export interface StandardSchema<Input = unknown, Output = Input> {
  readonly "~standard": {
    readonly version?: 1;
    readonly vendor?: string;
    readonly validate: (value: unknown) => Validated | Promise<Validated>;
    readonly types?: { readonly input: Input; readonly output: Output } | undefined;
    readonly jsonSchema?: Record<
      "input" | "output",
      (options: { target: string; libraryOptions?: Record<string, unknown> }) => unknown
    >;
  };
}

export type ToolSchema = StandardSchema | object;

/** The value as its schema gives it back, or a sentence that names each field at fault. */
export type Checked = { value: unknown } | { fault: string };

/** A schema of sealrun's own, which shows one JSON Schema and judges in its own way. */
export interface OwnSchema extends StandardSchema {
  judge: (value: unknown, rules: InputRules) => Promise<readonly Issue[]>;
}

export interface InputRules {
  /** Refuse a key that the schema does not list. */
  isClosed: boolean;
  checking?: Checking | undefined;
}

export const isStandard = (schema: ToolSchema): schema is StandardSchema => "~standard" in schema;

export const isOwn = (schema: StandardSchema): schema is OwnSchema =>
  schema["~standard"].vendor === "sealrun";

/** Neither library says of every loose object that it takes any key. */
const LIBRARY_OPTIONS = {
  // Without this option, one date among its fields leaves zod unable to describe any of them.
  unrepresentable: "any",
  override({ jsonSchema }: { jsonSchema: Schema }) {
    if (jsonSchema.patternProperties) jsonSchema.additionalProperties ??= true;
  },
  overrideSchema: ({ valibotSchema, jsonSchema }: OverrideSchemaContext) =>
    valibotSchema.type === "loose_object"
      ? { ...jsonSchema, additionalProperties: true }
      : undefined,
};

function describe(schema: StandardSchema, side: "input" | "output"): unknown {
  const { vendor, jsonSchema } = schema["~standard"];
  try {
    if (vendor === "valibot" && !jsonSchema) {
      return toJsonSchema(Object(schema), {
        ...LIBRARY_OPTIONS,
        typeMode: side,
        errorMode: "ignore",
      });
    }
    return jsonSchema?.[side]({ target: "draft-2020-12", libraryOptions: LIBRARY_OPTIONS });
  } catch {
    return undefined; // The standard has it throw for a type that JSON Schema lacks.
  }
}

const described = { input: new WeakMap<object, unknown>(), output: new WeakMap<object, unknown>() };

/** Undefined for a schema that cannot describe itself. */
export function jsonSchemaOf(schema: ToolSchema | undefined, side: "input" | "output"): unknown {
  if (!schema || !isStandard(schema)) return schema;
  if (!described[side].has(schema)) described[side].set(schema, describe(schema, side));
  return described[side].get(schema);
}

const KEYWORD =
  /^(\$.*|type|properties|required|additionalProperties|items|enum|const|not|if|(any|one|all)Of|title|description)$/;

/** As a JSON Schema, a mistake such as `{ id: z.string() }` would let every input through. */
export function isSchema(schema: unknown): boolean {
  const isSchemaOfLibrary = (value: unknown) => "~standard" in Object(value);
  if (isSchemaOfLibrary(schema)) return true;
  if (!isRecord(schema) || Object.values(schema).some(isSchemaOfLibrary)) return false;
  const keys = Object.keys(schema);
  return keys.length === 0 || keys.some((key) => KEYWORD.test(key));
}

function pathOfBytes(value: unknown): string[] | undefined {
  if (value instanceof Uint8Array) return [];
  if (typeof value !== "object" || value === null) return undefined;
  for (const [key, inner] of Object.entries(value)) {
    const path = pathOfBytes(inner);
    if (path) return [key, ...path];
  }
  return undefined;
}

/** For a receiver of plain JSON, where bytes would turn into an object of numbers. */
export function findBytes(value: unknown, receiver: string): Issue[] | undefined {
  const path = pathOfBytes(value);
  const message = `${receiver} cannot take a Uint8Array. Send text, such as bytes.toBase64()`;
  return path && [{ message, path }];
}

export function ownSchema(shown: object, judge: OwnSchema["judge"]): OwnSchema {
  async function judgeAlone(value: unknown): Promise<Validated> {
    const issues = await judge(value, { isClosed: true });
    return issues.length > 0 ? { issues } : { value };
  }
  const jsonSchema = { input: () => shown, output: () => shown };
  return {
    "~standard": { version: 1, vendor: "sealrun", validate: judgeAlone, jsonSchema },
    judge,
  };
}

export async function findIssues(
  schema: object,
  value: unknown,
  { isClosed, checking }: InputRules,
): Promise<Issue[]> {
  if (!isSchema(schema)) throw new SchemaFault("it is neither a Standard Schema nor a JSON Schema");
  const purpose = isClosed ? "tool" : "standard";
  return issuesOf(await checkJson(schema, value, purpose, checking));
}

/** For a schema whose values somebody else judges. One that cannot be used lists no keys. */
async function findUnlistedKeys(
  schema: unknown,
  value: unknown,
  { isClosed, checking }: InputRules,
): Promise<Issue[]> {
  if (!isClosed || !isRecord(schema)) return [];
  try {
    return issuesOf(await checkJson(schema, value, "keys", checking));
  } catch (error) {
    if (error instanceof SchemaFault) return [];
    throw error;
  }
}

async function validate(schema: ToolSchema, value: unknown, rules: InputRules): Promise<Validated> {
  let issues;
  if (!isStandard(schema)) issues = await findIssues(schema, value, rules);
  else if (isOwn(schema)) issues = await schema.judge(value, rules);
  else {
    issues = await findUnlistedKeys(jsonSchemaOf(schema, "input"), value, rules);
    const parse = (input: unknown) => schema["~standard"].validate(input);
    if (issues.length === 0) return rules.isClosed ? validateWhole(parse, value) : parse(value);
  }
  return issues.length > 0 ? { issues } : { value };
}

export async function checkInput(
  schema: ToolSchema,
  input: unknown,
  rules: InputRules,
): Promise<Checked> {
  try {
    let checked = await validate(schema, input, rules);
    // A call with no argument is how code says `{}`.
    if (checked.issues && input === undefined) checked = await validate(schema, {}, rules);
    return checked.issues ? { fault: describeIssues(checked.issues, "input") } : checked;
  } catch (error) {
    if (!(error instanceof SchemaFault)) throw error;
    const message = `the tool's inputSchema cannot be compiled (${error.message})`;
    throw new TypeError(message, { cause: error });
  }
}
