// A tool's schemas, each a Standard Schema (zod, valibot, arktype) or a JSON Schema.
import type { Ajv, ErrorObject, ValidateFunction } from "ajv";
import { messageOf } from "../contract/errors.js";
import { isRecord } from "../plumbing/schema.js";
import type { CheckedInput } from "./backend.js";
import { findSchemaFault, hasOlderTuple } from "./json-schema.js";

interface Issue {
  readonly message: string;
  readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[] | undefined;
}

type Checked =
  | { readonly value: unknown; readonly issues?: undefined }
  | { readonly issues: readonly Issue[] };

/** The part of https://standardschema.dev that sealrun uses. */
export interface StandardSchema<Input = unknown, Output = Input> {
  readonly "~standard": {
    readonly validate: (value: unknown) => Checked | Promise<Checked>;
    readonly types?: { readonly input: Input; readonly output: Output } | undefined;
    readonly jsonSchema?: Record<
      "input" | "output",
      (options: { target: string; libraryOptions?: Record<string, unknown> }) => unknown
    >;
  };
}

export type ToolSchema = StandardSchema | object;

const MOST_ISSUES = 5;

const isStandard = (schema: ToolSchema): schema is StandardSchema => "~standard" in schema;

/** Undefined for a schema that cannot describe itself, such as valibot's. */
export function jsonSchemaOf(schema: ToolSchema | undefined, side: "input" | "output"): unknown {
  if (!schema || !isStandard(schema)) return schema;
  try {
    // Without this option, one date among its fields leaves zod unable to describe any of them.
    const libraryOptions = { unrepresentable: "any" };
    return schema["~standard"].jsonSchema?.[side]({ target: "draft-2020-12", libraryOptions });
  } catch {
    return undefined; // The standard has it throw for a type that JSON Schema lacks.
  }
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

const validators = new WeakMap<object, Promise<ValidateFunction>>();

/** Many patterns escape a character such as `-`, which the `u` flag forbids. */
function toRegExp(pattern: string, flags: string): RegExp {
  const inHex = (escape: string, character: string) =>
    /[^\dA-Za-z]/.test(character) ? `\\u{${character.codePointAt(0)?.toString(16)}}` : escape;
  return new RegExp(pattern.replace(/\\(.)/gsu, inHex), flags);
}

/** Ajv is loaded only when a JSON Schema is first needed. Each gets its own, so that ids cannot clash. */
async function compile(schema: object): Promise<ValidateFunction> {
  if (!isSchema(schema)) throw new Error("it is neither a Standard Schema nor a JSON Schema");
  const fault = findSchemaFault(schema);
  if (fault) throw new Error(fault);
  const draft = "$schema" in schema ? String(schema.$schema) : "";
  const isOlderDraft = draft ? /draft-0\d/.test(draft) : hasOlderTuple(schema);
  const Validator: typeof Ajv = isOlderDraft
    ? (await import("ajv")).Ajv
    : draft.includes("2019-09")
      ? (await import("ajv/dist/2019.js")).Ajv2019
      : (await import("ajv/dist/2020.js")).Ajv2020;
  const ajv = new Validator({
    strict: false,
    meta: false,
    validateSchema: false,
    validateFormats: false,
    ownProperties: true,
    code: { regExp: Object.assign(toRegExp, { code: "toRegExp" }) },
    multipleOfPrecision: 9, // 19.99 / 0.01 is not quite a whole number.
  });
  // An asynchronous validator returns a promise, which would read as a yes.
  return ajv.compile({ ...schema, $async: false });
}

function toIssue({ instancePath, message = "is not valid", params }: ErrorObject): Issue {
  const path = instancePath
    .split("/")
    .slice(1)
    .map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));
  const key: unknown = params.missingProperty ?? params.additionalProperty;
  const allowed: unknown = params.allowedValues;
  return {
    message: allowed ? `${message}: ${JSON.stringify(allowed)}` : message,
    path: typeof key === "string" ? [...path, key] : path,
  };
}

/** Rejects if the schema cannot be compiled. */
export async function validatorOf(schema: object): Promise<(value: unknown) => Checked> {
  const compiling = validators.get(schema) ?? compile(schema);
  validators.set(schema, compiling);
  const validate = await compiling.catch((cause: unknown) => {
    throw new TypeError(`the tool's inputSchema cannot be compiled (${messageOf(cause)})`, {
      cause,
    });
  });
  return (value) =>
    validate(value) ? { value } : { issues: (validate.errors ?? []).map(toIssue) };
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
export function findBytes(value: unknown, receiver: string): Checked | undefined {
  const path = pathOfBytes(value);
  const message = `${receiver} cannot take a Uint8Array. Send text, such as bytes.toBase64()`;
  return path && { issues: [{ message, path }] };
}

const check = async (schema: ToolSchema, value: unknown) =>
  isStandard(schema) ? schema["~standard"].validate(value) : (await validatorOf(schema))(value);

function describeIssue({ message, path = [] }: Issue): string {
  const keys = path.map((step) => String(isRecord(step) ? step.key : step));
  return `${["input", ...keys].join(".")}: ${message}`;
}

/** Resolves to the input as the schema gives it back, or to a sentence that names each field at fault. */
export async function checkInput(schema: ToolSchema, input: unknown): Promise<CheckedInput> {
  let checked = await check(schema, input);
  // A call with no argument is how code says `{}`.
  if (checked.issues && input === undefined) checked = await check(schema, {});
  if (!checked.issues) return checked;
  return { fault: checked.issues.slice(0, MOST_ISSUES).map(describeIssue).join("; ") };
}
