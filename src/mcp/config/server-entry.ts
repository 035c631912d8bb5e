// A server as sealrun starts it, whichever kind of file it came from, and the fields that they share.
import type { AuthProvider, OAuthClientProvider } from "@modelcontextprotocol/client";
import * as v from "valibot";
import { describeIssue, recordOf } from "../../plumbing/schema.js";
import type { ToolListing } from "../client/tool-list.js";
import { prefixedNames } from "../names.js";
import type { Warn } from "../warning.js";

export interface StdioServer {
  command: string;
  args: string[];
  /** Undefined removes a variable that a server would get by default. */
  env: Record<string, string | undefined>;
  cwd?: string;
}

type HeaderFields = Record<string, string>;

export interface HttpServer {
  url: string;
  headers: HeaderFields | (() => HeaderFields | Promise<HeaderFields>);
  authProvider?: AuthProvider | OAuthClientProvider | undefined;
  /** Keeps other processes from renewing the provider's tokens meanwhile. */
  lockTokens?: () => Promise<Disposable>;
  /** What the operator can do if the server wants a login. */
  unauthorizedAdvice?: string;
}

export type ServerEntry = (StdioServer | HttpServer) & {
  /** The other servers go on without it, if it does not start. */
  optional?: boolean | undefined;
  startMs?: number;
  callMs?: number;
  /** Keeps the tools that the file allows. */
  restrict?: (tools: ToolListing[], warn: Warn, server: string) => ToolListing[];
  /** Whether a call of this tool waits for the server's other such calls to end. */
  takesTurns?: (tool: ToolListing) => boolean;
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

const unexpanded = v.pipe(
  v.string("must be a string"),
  v.excludes("\0", "must not hold a NUL character"),
);
export const Names = v.optional(v.array(unexpanded, "must be an array of strings"));

/** No message quotes a value, which may be a secret. `args` is left for `expandArguments`. */
export function fieldsFor(expand: (text: string) => string = (text) => text) {
  const text = v.pipe(unexpanded, v.transform(expand));
  return {
    text,
    stdio: {
      command: v.pipe(text, v.nonEmpty("must not be empty")),
      args: v.optional(v.array(unexpanded, "must be an array of strings"), []),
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

/**
 * `only` and `except` each give a file's lists of tools by their keys. A tool that was meant to be
 * removed must go, so `except` also takes the name that a program uses.
 */
export function keepListed(
  tools: ToolListing[],
  { only, except }: Record<"only" | "except", Record<string, string[] | undefined>>,
  warn: Warn,
  server: string,
): ToolListing[] {
  const known = new Map(tools.map(({ name }) => [name, [name, ...prefixedNames([server, name])]]));
  const excludable = new Set([...known.values()].flat());
  for (const [key, names = []] of Object.entries({ ...only, ...except })) {
    for (const name of names.filter((each) => !(key in except ? excludable : known).has(each))) {
      warn(`"${key}" names "${name}", which is not one of its tools`);
    }
  }
  return tools.filter(
    ({ name }) =>
      Object.values(only).every((names) => names?.includes(name) ?? true) &&
      !Object.values(except).some((names) =>
        names?.some((each) => known.get(name)?.includes(each)),
      ),
  );
}
