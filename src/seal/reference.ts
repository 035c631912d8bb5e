// Step 2 of the contract: the one parser of references, whatever carried them.
import * as v from "valibot";
import { messageOf, SealrunError } from "../contract/errors.js";
import { parseDocument } from "../plumbing/json.js";
import { describeIssue, integerBetween } from "../plumbing/schema.js";
import { CONTRACT_VERSION } from "./attestation.js";

/** Names one reviewed file beneath a root. */
export interface SourceReference {
  version: typeof CONTRACT_VERSION;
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

/** Room for the longest path with every character escaped. */
export const MAX_REFERENCE_LENGTH = 32_768;
const MAX_PATH_BYTES = 4096;

export const PATH_RULE =
  `must be a relative path of at most ${MAX_PATH_BYTES} bytes, in well-formed Unicode, ` +
  `with no empty, "." or ".." component, NUL or backslash`;

export function isReferencePath(path: string): boolean {
  return (
    Buffer.byteLength(path) <= MAX_PATH_BYTES &&
    path.isWellFormed() &&
    !path.includes("\0") &&
    !path.includes("\\") &&
    path.split("/").every((name) => name !== "" && name !== "." && name !== "..")
  );
}

const Uint64 = v.pipe(
  v.string("must be a decimal string"),
  v.check(
    (text) => /^(0|[1-9]\d{0,19})$/.test(text) && BigInt(text) < 2n ** 64n,
    "must be a canonical decimal string below 2^64",
  ),
);

export const Sha256 = v.pipe(
  v.string(),
  v.regex(/^[0-9a-f]{64}$/, "must be 64 lower-case hex digits"),
);

const Versioned = v.object({ version: v.string() }, "it must be a JSON object");

const Reference = v.strictObject({
  version: v.literal(CONTRACT_VERSION),
  path: v.pipe(v.string(), v.check(isReferencePath, PATH_RULE)),
  byteCount: integerBetween(1, Number.MAX_SAFE_INTEGER),
  sha256: Sha256,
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
export function parseReference(savedText: string, sourceBytes = Infinity): SourceReference {
  if (savedText.length > MAX_REFERENCE_LENGTH) {
    throw malformed(`it is longer than ${MAX_REFERENCE_LENGTH} characters`);
  }
  const text = savedText.replace(/^\uFEFF/, "");
  let value: unknown;
  const repeated: string[] = [];
  try {
    value = parseDocument(text, { onRepeat: (path) => repeated.push(path.join(".")) });
  } catch (error) {
    throw malformed(`it is not JSON: ${messageOf(error)}`);
  }

  const { version } = check(Versioned, value);
  if (version !== CONTRACT_VERSION && !repeated.includes("version")) {
    const message = `the reference's version is "${version}"; only ${CONTRACT_VERSION} is known`;
    throw new SealrunError("unsupported_version", message);
  }
  if (repeated.length > 0) throw malformed(`"${repeated[0]}" is given twice`);
  const reference = check(Reference, value);
  if (reference.byteCount > sourceBytes) {
    throw malformed(`"byteCount" is past the source limit of ${sourceBytes} bytes`);
  }
  return reference;
}

/** Undefined if the text is not a valid reference. */
export function referenceIn(text: string): SourceReference | undefined {
  try {
    return parseReference(text);
  } catch {
    return undefined;
  }
}

/** Text stays as it is, so that the strict parser sees every repeated key. */
export function referenceText(reference: SourceReference | string): string {
  return typeof reference === "string" ? reference : (JSON.stringify(reference) ?? "");
}

function check<Output>(schema: v.GenericSchema<unknown, Output>, value: unknown): Output {
  const result = v.safeParse(schema, value);
  if (!result.success) throw malformed(describeIssue(result.issues));
  return result.output;
}

function malformed(cause: string): SealrunError {
  return new SealrunError("invalid_request", `the reference is malformed: ${cause}`);
}
