// How a line of an evidence log names the one before it. docs/audit.md describes the format.
import { readSync } from "node:fs";
import * as v from "valibot";
import { sha256 } from "../plumbing/digest.js";
import { LineBuffer } from "../plumbing/lines.js";
import { orElse } from "../plumbing/or-else.js";

const HEAD = '{"time":"0000-00-00T00:00:00.000Z","runId":"';
const SEAL = /,"hash":"([0-9a-f]{64})"(?:,"signature":"([^"]*)")?\}$/;
const SEAL_LENGTH = 256;
const CHUNK_BYTES = 2 ** 16;
/** A line's receipt lists the run's tools, which one message of a client can hold. */
const MAX_LINE_BYTES = 2 ** 27;

export const LinkSchema = v.object({
  number: v.pipe(v.number(), v.safeInteger()),
  hash: v.string(),
  time: v.string(),
  signature: v.optional(v.string()),
});

export type Link = v.InferOutput<typeof LinkSchema>;

/** Gives nothing if the key is in another process, which does not answer. */
export type SignLine = (hash: string) => string | undefined;

const ChainedSchema = v.looseObject({
  ...LinkSchema.entries,
  previous: v.string(),
  previousTime: v.optional(v.string()),
});

export type ChainedLine = v.InferOutput<typeof ChainedSchema>;

/** Also true of the first part of a line, such as a full disk leaves. */
export function beginsAsEvidence(text: string): boolean {
  return text !== "" && HEAD.startsWith(text.slice(0, HEAD.length).replace(/\d/g, "0"));
}

export const isPartOfOneLine = (text: string): boolean =>
  beginsAsEvidence(text) && !text.includes('{"time":', 1);

/** `loose` is the digest of the lines between that are not chained, so that those cannot change either. */
export const previousOf = (last: Link | undefined, loose: string): string =>
  loose === "" ? (last?.hash ?? "") : sha256((last?.hash ?? "") + loose);

export const withLoose = (loose: string, text: string): string => sha256(loose + text);

/** One unsigned line would fail every audit of its period. */
export function requireSigner(last: Link | undefined, sign: SignLine | undefined): void {
  if (last?.signature === undefined || sign) return;
  throw new Error("its lines are signed, so give a signing key or name another log");
}

/** `json` is an evidence line, which begins with its time. */
export function chained(json: string, last: Link | undefined, loose: string, sign?: SignLine) {
  requireSigner(last, sign);
  const number = (last?.number ?? 0) + 1;
  const fields = { number, previous: previousOf(last, loose), previousTime: last?.time };
  const body = `${json.slice(0, -1)},${JSON.stringify(fields).slice(1, -1)}`;
  const hash = sha256(body);
  const signature = sign?.(hash);
  if (sign && !signature) throw new Error("its line could not be signed");
  const text = `${body},${JSON.stringify({ hash, signature }).slice(1)}`;
  return { text, link: { number, hash, time: json.split('"', 4)[3] ?? "", signature } };
}

/** Undefined unless the text has a hash, and that hash is its own. */
export function readChained(text: string): ChainedLine | undefined {
  const [seal, hash] = SEAL.exec(text.slice(-SEAL_LENGTH)) ?? [];
  if (!seal || sha256(text.slice(0, -seal.length)) !== hash) return undefined;
  return orElse(() => v.parse(ChainedSchema, JSON.parse(text)), undefined);
}

/** Each line that is not blank, with no BOM or CR. Without `from`, the file may be a pipe. */
export function* linesIn(file: number, from?: number) {
  const buffer = new LineBuffer(MAX_LINE_BYTES, () => "a line that is too long");
  let [position, row] = [from, 0];
  for (;;) {
    const chunk = Buffer.allocUnsafe(CHUNK_BYTES);
    const count = readSync(file, chunk, { position });
    if (position !== undefined) position += count;
    const isEnded = count > 0;
    for (const line of isEnded ? buffer.push(chunk.subarray(0, count)) : [buffer.unfinished()]) {
      const text = line.trim();
      row++;
      if (text !== "") yield { text, row, isEnded };
    }
    if (!isEnded) return;
  }
}
