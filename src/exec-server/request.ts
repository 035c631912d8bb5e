import * as v from "valibot";
import { messageOf } from "../contract/errors.js";
import { describeIssue } from "../plumbing/schema.js";
import { TargetError } from "../target/errors.js";

export const Code = {
  notFound: -32004,
  refused: -32600,
  unknownMethod: -32601,
  invalidParams: -32602,
  failed: -32603,
} as const;

export class RequestError extends Error {
  readonly kind: keyof typeof Code;

  constructor(kind: keyof typeof Code, message: string) {
    super(message);
    this.kind = kind;
  }
}

export function toWireError(error: unknown): { code: number; message: string } {
  const kind =
    error instanceof RequestError || error instanceof TargetError ? error.kind : "failed";
  return { code: Code[kind], message: messageOf(error) };
}

export type Method = (params: unknown) => Promise<object> | object;

/** Unknown parameters are ignored. */
export function parseParams<Params>(
  schema: v.GenericSchema<unknown, Params>,
  params: unknown,
): Params {
  const parsed = v.safeParse(schema, params);
  if (parsed.success) return parsed.output;
  throw new RequestError("invalidParams", describeIssue(parsed.issues));
}

/** A method that is given only parameters that fit its schema. */
export function method<Params>(
  schema: v.GenericSchema<unknown, Params>,
  handle: (params: Params) => Promise<object> | object,
): Method {
  return (params) => handle(parseParams(schema, params));
}

/** Node's decoder skips what it does not know, so the text is checked by encoding it again. */
export function decodeBase64(text: string, kind: keyof typeof Code): Buffer {
  const bytes = Buffer.from(text, "base64");
  if (bytes.toString("base64") !== text) throw new RequestError(kind, "the data is not base64");
  return bytes;
}
