// A server as sealrun starts it, whichever kind of file it came from, and the fields that they share.
import * as v from "valibot";
import { describeIssue, recordOf } from "../plumbing/schema.js";
import type { ToolListing } from "./tool-list.js";
import type { Warn } from "./warning.js";

export interface StdioServer {
  command: string;
  args: string[];
  /** Undefined removes a variable that a server would get by default. */
  env: Record<string, string | undefined>;
  cwd?: string;
}

interface HttpServer {
  url: string;
  headers: Record<string, string>;
}

export type ServerEntry = (StdioServer | HttpServer) & {
  startMs?: number;
  callMs?: number;
  /** Keeps the tools that the file allows. */
  restrict?: (tools: ToolListing[], warn: Warn) => ToolListing[];
};

function isHttpUrl(text: string): boolean {
  const url = URL.parse(text);
  return url !== null && /^https?:$/.test(url.protocol) && url.username + url.password === "";
}

const mapOf = <Value extends v.GenericSchema>(key: RegExp, value: Value) =>
  v.optional(recordOf(v.pipe(v.string(), v.regex(key, "is not a valid name")), value), {});

export const envOf = <Value extends v.GenericSchema>(value: Value) => mapOf(/^[^=]+$/, value);
export const Flag = v.optional(v.boolean("must be true or false"));
export const HEADER_VALUE = /^[\t -~\x80-\xff]*$/;
export const ignored = <Key extends string>(...keys: Key[]) =>
  v.entriesFromList(keys, v.optional(v.unknown()));

/** No message quotes a value, which may be a secret. */
export function fieldsFor(expand: (text: string) => string = (text) => text) {
  const text = v.pipe(
    v.string("must be a string"),
    v.transform(expand),
    v.excludes("\0", "must not hold a NUL character"),
  );
  return {
    text,
    stdio: {
      command: v.pipe(text, v.nonEmpty("must not be empty")),
      args: v.optional(v.array(text, "must be an array of strings"), []),
      env: envOf(text),
      cwd: v.optional(text),
    },
    url: v.pipe(text, v.check(isHttpUrl, "must be an http or https URL with no user or password")),
    headers: mapOf(
      /^[\w!#$%&'*+.^`|~-]+$/,
      v.pipe(text, v.regex(HEADER_VALUE, "must be one line of Latin-1")),
    ),
  };
}

export function parseFields<Schema extends v.GenericSchema>(schema: Schema, entry: unknown) {
  const parsed = v.safeParse(schema, entry);
  if (!parsed.success) throw new Error(describeIssue(parsed.issues));
  return parsed.output;
}
