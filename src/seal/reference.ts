// Step 2 of the contract: the one parser of references, whatever carried them.
import * as v from "valibot";
import { messageOf, SealrunError } from "../contract/errors.js";
import { adviceToQuote, inexactNumbers } from "../plumbing/exact-numbers.js";
import { parseDocument } from "../plumbing/json.js";
import { describeIssue, integerBetween } from "../plumbing/schema.js";
import { PINNED_FILE_FIELDS } from "./pinned-file.js";
import { type Program, PROGRAM_VERSION, ProgramSchema } from "./program.js";

export const SOURCE_VERSION = "authenticated-source-reference-v1";
export const VERSIONS = [SOURCE_VERSION, PROGRAM_VERSION] as const;

/** Names one reviewed file beneath a root. */
export interface SourceReference {
  version: typeof SOURCE_VERSION;
  path: string;
  byteCount: number;
  sha256: string;
  /** `"host-policy"` is portable: it fits any copy of the file that the host's policy allows. */
  identity: FileIdentity | "host-policy";
}

export interface FileIdentity {
  uid: number;
  mode: string;
  device: string;
  inode: string;
}

export type Reference = SourceReference | Program;
export type Version = Reference["version"];

/** Room for the longest path with every character escaped. */
const MAX_SOURCE_REFERENCE_LENGTH = 32_768;
export const MAX_REFERENCE_BYTES = 2 ** 20;
/** Deeper than any reference. Each repeated key costs as much as its depth. */
const MAX_REPEAT_DEPTH = 128;

/** A device or an inode can pass 2^53, so each is a decimal string. */
const Uint64 = v.pipe(
  v.string("must be a decimal string"),
  v.check(
    (text) => /^(0|[1-9]\d{0,19})$/.test(text) && BigInt(text) < 2n ** 64n,
    "must be a canonical decimal string below 2^64",
  ),
);

const Versioned = v.object({ version: v.string() }, "it must be a JSON object");

const SourceReferenceSchema = v.strictObject({
  version: v.literal(SOURCE_VERSION),
  ...PINNED_FILE_FIELDS,
  identity: v.union([
    v.literal("host-policy"),
    v.strictObject({
      uid: integerBetween(0, 2 ** 32 - 1),
      mode: v.pipe(v.string(), v.regex(/^[0-7]{4}$/, "must be four octal digits")),
      device: Uint64,
      inode: Uint64,
    }),
  ]),
});

/** Throws a `SealrunError` whose code is `unsupported_version` or `invalid_request`. */
export function parseReference(savedText: string, sourceBytes = Infinity): Reference {
  const { version, value, repeated } = readDocument(savedText);
  if (version !== PROGRAM_VERSION && savedText.length > MAX_SOURCE_REFERENCE_LENGTH) {
    throw malformed(`it is longer than ${MAX_SOURCE_REFERENCE_LENGTH} characters`);
  }
  if (!VERSIONS.some((known) => known === version) && repeated !== "version") {
    const message = `the reference's version is "${version}"; only ${VERSIONS.join(" and ")} are known`;
    throw new SealrunError("unsupported_version", message);
  }
  if (repeated !== undefined) throw malformed(`"${repeated}" is given twice`);
  if (version !== PROGRAM_VERSION) {
    return withinLimit(check(SourceReferenceSchema, value), sourceBytes);
  }
  const program = check(ProgramSchema, value);
  const [inexact] = program.input ? inexactNumbers(savedText) : [];
  if (inexact) throw malformed(adviceToQuote(inexact.literal));
  return withinLimit(
    program,
    Math.min(sourceBytes, program.grants.limits?.sourceBytes ?? Infinity),
  );
}

function readDocument(savedText: string) {
  if (
    savedText.length > MAX_REFERENCE_BYTES ||
    Buffer.byteLength(savedText) > MAX_REFERENCE_BYTES
  ) {
    throw malformed(`it is longer than ${MAX_REFERENCE_BYTES} bytes`);
  }
  const text = savedText.replace(/^\uFEFF/, "");
  let value: unknown;
  // The first repeated key, unless the version is repeated. Listing them all could fill the heap.
  let repeated: string | undefined;
  const onRepeat = (path: (string | number)[]): void => {
    if (path.length > MAX_REPEAT_DEPTH) throw new RangeError();
    if (path.length === 1 && path[0] === "version") repeated = "version";
    repeated ??= path.join(".");
  };
  try {
    value = parseDocument(text, { onRepeat });
  } catch (error) {
    if (error instanceof RangeError) throw malformed("it is nested too deeply");
    throw malformed(`it is not JSON: ${messageOf(error)}`);
  }
  return { version: check(Versioned, value).version, value, repeated };
}

function withinLimit(reference: Reference, sourceBytes: number): Reference {
  const bytes = filesOf(reference).reduce((sum, { byteCount }) => sum + byteCount, 0);
  if (bytes <= sourceBytes) return reference;
  const subject = isProgram(reference) ? 'the sum of each "byteCount"' : '"byteCount"';
  throw malformed(`${subject} is past the source limit of ${sourceBytes} bytes`);
}

export function isProgram(reference: Reference | undefined): reference is Program {
  return reference?.version === PROGRAM_VERSION;
}

/** In the order in which they are parsed. A program's files are all portable. */
export function filesOf(reference: Reference): Omit<SourceReference, "version">[] {
  if (!isProgram(reference)) return [reference];
  return reference.files.map((file) => ({ ...file, identity: "host-policy" }));
}

/** The version under which a request is answered, even if the rest of its text is malformed. */
export function versionOf(text: string): Version {
  try {
    return readDocument(text).version === PROGRAM_VERSION ? PROGRAM_VERSION : SOURCE_VERSION;
  } catch {
    return SOURCE_VERSION;
  }
}

/** Undefined if the text is not a valid reference. */
export function referenceIn(text: string): Reference | undefined {
  try {
    return parseReference(text);
  } catch {
    return undefined;
  }
}

function check<Output>(schema: v.GenericSchema<unknown, Output>, value: unknown): Output {
  const result = v.safeParse(schema, value, { abortEarly: true });
  if (!result.success) throw malformed(describeIssue(result.issues));
  return result.output;
}

function malformed(cause: string): SealrunError {
  return new SealrunError("invalid_request", `the reference is malformed: ${cause}`);
}
