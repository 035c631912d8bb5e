// The files that an operator names on the command line.
import { createReadStream, statSync } from "node:fs";
import { messageOf, SealrunError } from "../../contract/errors.js";
import { withApprovalFiles } from "../../pin/approval-files.js";
import { parseExactJson } from "../../plumbing/exact-numbers.js";
import { destinationOf } from "../../plumbing/replace-file.js";
import { MAX_REFERENCE_BYTES } from "../../seal/reference.js";
import type { RunFlags } from "../definitions/flags.js";
import { UsageError } from "../exit.js";

/** Reads a file, or stdin for `-`. Stops soon after `maxBytes`, and leaves the refusal to others. */
export async function readBytes(path: string, maxBytes: number): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let total = 0;
  try {
    const stream: AsyncIterable<Buffer> = path === "-" ? process.stdin : createReadStream(path);
    for await (const chunk of stream) {
      chunks.push(chunk);
      if ((total += chunk.length) > maxBytes) break;
    }
  } catch (error) {
    throw new UsageError(`cannot read ${path} (${messageOf(error)})`);
  }
  return Buffer.concat(chunks);
}

/** Strict, and keeps a BOM: source is never normalised. */
function decodeUtf8(bytes: Buffer): string | undefined {
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch {
    return undefined;
  }
}

/** A program comes with the approvals that lie beside it. */
export async function readReferenceText(path: string): Promise<string> {
  const text = await readReferenceFile(path);
  return path === "-" ? text : await withApprovalFiles(text, path);
}

export async function readReferenceFile(path: string): Promise<string> {
  const bytes = await readBytes(path, MAX_REFERENCE_BYTES);
  const isTooLong = bytes.length > MAX_REFERENCE_BYTES;
  const text = isTooLong ? undefined : decodeUtf8(bytes);
  if (text !== undefined) return text;
  const cause = isTooLong ? `is longer than ${MAX_REFERENCE_BYTES} bytes` : "is not saved as UTF-8";
  throw new SealrunError("invalid_request", `the reference is malformed: it ${cause}`);
}

export async function readSource(path: string, maxBytes: number): Promise<string> {
  const bytes = await readBytes(path, maxBytes);
  if (bytes.length > maxBytes) {
    throw new SealrunError(
      "limit_exceeded",
      `${path} is past the source limit of ${maxBytes} bytes`,
    );
  }
  const source = decodeUtf8(bytes);
  if (source === undefined) throw new SealrunError("invalid_encoding", `${path} is not UTF-8`);
  return source;
}

/** The store's first entries, from `--store` and `--input`. `mainPath` is the command's argument. */
export async function readStore(
  { store = [], input }: Pick<RunFlags, "store" | "input">,
  mainPath: string,
  maxBytes: number,
): Promise<Record<string, unknown>> {
  const entries = Object.fromEntries(store);
  if (Object.keys(entries).length < store.length) throw new UsageError("--store sets a key twice");
  if (input === undefined) return entries;
  if ("input" in entries) throw new UsageError("give the input by --input or by --store, not both");
  if (input === "-" && mainPath === "-") throw new UsageError("only one file can come from stdin");
  const bytes = await readBytes(input, maxBytes);
  try {
    if (bytes.length > maxBytes) {
      throw new Error(`it is past the store's limit of ${maxBytes} bytes`);
    }
    return {
      ...entries,
      input: parseExactJson(new TextDecoder("utf-8", { fatal: true }).decode(bytes)),
    };
  } catch (error) {
    throw new UsageError(
      `cannot use ${input === "-" ? "stdin" : input} as input: ${messageOf(error)}`,
    );
  }
}

/** Refuses an `--out` that cannot be meant, before any work is done. */
export async function checkOutFile(out: string): Promise<void> {
  try {
    if (out === "-" || out === "") throw new Error("--out takes the name of a file");
    const destination = await destinationOf(out);
    if (statSync(destination, { throwIfNoEntry: false })?.isFile() === false) {
      throw new Error("it is not a regular file");
    }
  } catch (error) {
    throw new UsageError(`cannot write ${out}: ${messageOf(error)}`);
  }
}
